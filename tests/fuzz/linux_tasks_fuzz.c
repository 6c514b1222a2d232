// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the Linux namer on snapshots of real guests, whose frames are corrupted as they are read.
#include <err.h>

#include "tests/unit/support/sealed_samples.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Their trees of mappings differ.
static const char *const kernels[] = { "5.10", "6.12" };

static struct guest {
	struct xp_sealed_rig *rig;
	struct xp_sealed_sample samples[2 * XP_SNAPSHOT_CPUS];
} guests[XP_COUNT(kernels)];

static void open_guest(struct guest *guest, const char *kernel)
{
	struct xp_snapshot *snapshot = xp_snapshot_open(kernel);

	guest->rig = snapshot ? xp_sealed_rig_new(snapshot) : NULL;
	if (!guest->rig)
		errx(1, "run tests/lab/run --snapshots %s first", kernel);
	for (int i = 0; i < 2 * XP_SNAPSHOT_CPUS; i++)
		xp_sealed_sample_cpu(guest->rig, i / 2, i % 2, &guest->samples[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	const size_t which = data[0] % XP_COUNT(kernels);
	struct guest *guest = &guests[which];

	if (!guest->rig)
		open_guest(guest, kernels[which]);
	xp_sealed_describe_damaged(guest->rig, &guest->samples[data[1] % XP_COUNT(guest->samples)],
	                           data + 2, size - 2);
	xp_sealed_survey_damaged(guest->rig, 0, data + 2, size - 2);
	return 0;
}
