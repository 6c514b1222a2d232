// SPDX-License-Identifier: GPL-3.0-or-later
// Telling from a sample's stack or exit that it was reading the clock, or spinning.
#include "lib/findings/activities.h"

#include <glib.h>

#include "lib/profile/labels.h"

#define CLOCK(name)                                                                                \
	{                                                                                          \
		XP_READS_CLOCK, name                                                               \
	}
#define SPIN(name)                                                                                 \
	{                                                                                          \
		XP_SPINS, name                                                                     \
	}

// clang-format off
static const struct xp_activity functions[] = {
	{ 0 },
	// The C libraries', the vDSO's, Linux's system calls, Go's and Windows's.
	CLOCK("clock_gettime"), CLOCK("__clock_gettime"), CLOCK("gettimeofday"),
	CLOCK("__gettimeofday"), CLOCK("__vdso_clock_gettime"), CLOCK("__vdso_gettimeofday"),
	CLOCK("__x64_sys_clock_gettime"), CLOCK("__x64_sys_gettimeofday"), CLOCK("__x64_sys_time"),
	CLOCK("runtime.nanotime1"), CLOCK("time.now"), CLOCK("KeQueryPerformanceCounter"),
	CLOCK("NtQueryPerformanceCounter"),
	SPIN("native_queued_spin_lock_slowpath"), SPIN("__pv_queued_spin_lock_slowpath"),
	SPIN("queued_spin_lock_slowpath"), SPIN("queued_read_lock_slowpath"),
	SPIN("queued_write_lock_slowpath"), SPIN("osq_lock"), SPIN("mutex_spin_on_owner"),
	SPIN("rwsem_spin_on_owner"), SPIN("smp_call_function_many_cond"),
	SPIN("smp_call_function_many"), SPIN("smp_call_function_single"), SPIN("pthread_spin_lock"),
};
// clang-format on

struct xp_activities {
	struct xp_profile *profile;
	// Indexes of functions. Nearly all are 0.
	uint8_t *of_string, *of_stack;
};

static void find_stacks(struct xp_activities *activities)
{
	const struct xp_recording *recording = activities->profile->recording;
	XP_AUTO_FREE uint8_t *of_frame = xp_alloc(recording->frames.count + 1, 1);

	for (uint32_t id = 1; id <= recording->frames.count; id++)
		of_frame[id] = activities->of_string[xp_frame_at(recording, id)->symbol];
	// A stack's callers are defined before it. Only a spinning function's own time is spinning.
	for (uint32_t id = 1; id <= recording->stacks.count; id++) {
		const struct xp_stack *stack = xp_stack_at(recording, id);
		const uint8_t outer = activities->of_stack[stack->callers];

		activities->of_stack[id] =
			outer && (functions[outer].kind == XP_READS_CLOCK ||
		                  xp_frame_at(recording, stack->frame)->layer == XENPROF_LAYER_XEN)
				? outer
				: of_frame[stack->frame];
	}
}

struct xp_activities *xp_activities_new(struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	struct xp_activities *activities = xp_alloc(1, sizeof(*activities));
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
	bool has_any = false;

	*activities = (struct xp_activities){
		.profile = profile,
		.of_string = xp_alloc(recording->strings.count + 1, 1),
		.of_stack = xp_alloc(recording->stacks.count + 1, 1),
	};
	for (size_t i = 1; i < XP_COUNT(functions); i++)
		g_hash_table_insert(names, (void *)functions[i].function, (void *)&functions[i]);
	for (uint32_t id = 1; id <= recording->strings.count; id++) {
		const struct xp_activity *match =
			g_hash_table_lookup(names, xp_string_at(recording, id));

		activities->of_string[id] = match ? match - functions : 0;
		has_any |= !!match;
	}
	if (has_any)
		find_stacks(activities);
	return activities;
}

void xp_activities_drop(struct xp_activities **activities)
{
	if (!*activities)
		return;
	free((*activities)->of_string);
	free((*activities)->of_stack);
	free(XP_TAKE(*activities));
}

static bool reads_clock(const char *exit)
{
	return g_str_has_prefix(exit, "rdtsc") || g_str_has_suffix(exit, ":pm_timer") ||
	       g_str_has_suffix(exit, ":hpet");
}

struct xp_activity xp_activity_of(struct xp_activities *activities, const struct xp_entry *entry)
{
	struct xp_profile *profile = activities->profile;
	const struct xp_site *site = xp_entry_site(profile, entry);
	const struct xp_activity *shown = &functions[activities->of_stack[site->stack]];

	// In the vDSO alone, reading the clock is as cheap as it can be.
	if (shown->kind == XP_SPINS || (shown->kind && entry->layer != XP_LAYER_USER))
		return *shown;
	if (!profile->arch->is_vm_exit(&site->cause))
		return (struct xp_activity){ 0 };

	const char *exit = xp_labels_of_cause(profile, &site->cause).exit;

	return (struct xp_activity){ .kind = reads_clock(exit) ? XP_READS_CLOCK
		                             : g_str_has_prefix(exit, "pause")
		                                     ? XP_SPINS
		                                     : XP_OTHER_ACTIVITY };
}
