// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing the lines "# KEY : VALUE" of `perf script --header`.
#include "pp/import/perf_header.h"

#include <elf.h>

#include "lib/arch/registry.h"

static bool take_value(struct xp_span line, const char *key, struct xp_span *value)
{
	if (!xp_span_starts_with(line, key))
		return false;
	*value = xp_span_trim(xp_span(line.start + strlen(key), xp_span_end(line)));
	return true;
}

static bool take_text(struct xp_span line, const char *key, char **text)
{
	struct xp_span value;

	if (*text || !take_value(line, key, &value))
		return false;
	*text = g_strndup(value.start, value.size);
	return true;
}

bool xp_perf_header_take(struct xp_perf_header *header, struct xp_span line)
{
	struct xp_span value;

	// The events come next.
	header->is_in_command = xp_span_starts_with(line, "# cmdline :") ||
	                        (header->is_in_command && !xp_span_starts_with(line, "# "));
	if (take_value(line, "# nrcpus avail :", &value))
		return xp_span_number(value, 10, &header->nr_cpus);
	return header->is_in_command || take_text(line, "# hostname :", &header->host) ||
	       take_text(line, "# cpudesc :", &header->cpu_model) ||
	       take_text(line, "# arch :", &header->architecture);
}

/** perf gives it as uname does. */
static uint16_t elf_machine_of(const char *architecture)
{
	return !g_strcmp0(architecture, "x86_64")    ? EM_X86_64
	       : !g_strcmp0(architecture, "aarch64") ? EM_AARCH64
	                                             : EM_NONE;
}

void xp_perf_header_apply(const struct xp_perf_header *header, struct xp_session_info *session)
{
	session->host = header->host;
	session->cpu_model = header->cpu_model;
	// No CPUs at all is how a recording says that its samples have none.
	if (session->nr_cpus && header->nr_cpus <= XP_MAX_CPUS)
		session->nr_cpus = XP_MAX(session->nr_cpus, header->nr_cpus);
	for (enum xp_architecture id = 0; id < XP_NR_ARCHITECTURES; id++)
		if (xp_arch_by_id(id)->elf_machine == elf_machine_of(header->architecture))
			session->architecture = id;
}

void xp_perf_header_clear(struct xp_perf_header *header)
{
	g_free(header->host);
	g_free(header->cpu_model);
	g_free(header->architecture);
}
