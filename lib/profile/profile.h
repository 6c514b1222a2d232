// SPDX-License-Identifier: GPL-3.0-or-later
// A recording as reports see it: entries that hold every CPU-second once.
#pragma once

#include <string.h>

#include "lib/profile/off_cpu/times.h"
#include "lib/profile/time/intervals.h"
#include "lib/profile/time/period.h"
#include "lib/recording/reader.h"
#include "lib/waits/waits.h"

enum xp_layer {
	XP_LAYER_XEN = XENPROF_LAYER_XEN,
	XP_LAYER_KERNEL = XENPROF_LAYER_KERNEL,
	XP_LAYER_USER = XENPROF_LAYER_USER,
	XP_LAYER_IDLE,
	XP_LAYER_LOST,
	XP_LAYER_UNOBSERVED,
	XP_NR_LAYERS
};

extern const char *const xp_layer_names[XP_NR_LAYERS];
/** The name shown where there is no frame, such as [lost]. */
extern const char *const xp_layer_placeholders[XP_NR_LAYERS];

#define XP_NO_CPU UINT16_MAX

struct xp_amount {
	double value; // nanoseconds, or a count for an event that is no clock
	uint64_t samples;
};

static inline void xp_amount_add(struct xp_amount *sum, struct xp_amount part)
{
	sum->value += part.value;
	sum->samples += part.samples;
}

/** The samples of one site, or (with site 0) time that no sample stands for. */
struct xp_entry {
	struct xp_amount amount;
	uint32_t site;
	uint32_t frame;    // the innermost, or 0
	uint32_t domain;   // the host's, where the site's domain was only interrupted
	uint32_t interval; // an index of the profile's, in a series
	uint32_t instance; // likewise, if it was merged from several recordings
	uint16_t cpu;      // XP_NO_CPU unless the scope splits by CPU
	uint8_t layer;
	uint8_t event;
};

/** The time of a vCPU, or of several, in each state. */
struct xp_times {
	double ns[XP_NR_STATES];
	unsigned int measured; // as in struct xp_vcpu_time, but 0 if there is no accounting at all
};

struct xp_vcpu_times {
	uint32_t domain, vcpu;
	struct xp_times times;
};

void xp_times_add(struct xp_times *sum, const struct xp_times *part);
/** NAN if it was not measured. */
double xp_time_in(const struct xp_times *times, enum xp_vcpu_state state);
/** The sum of the states that have a figure. */
double xp_time_sum(const struct xp_times *times);
/** The same, or NAN if that is not all the time that the vCPUs existed. */
double xp_time_existed(const struct xp_times *times);

/** A part of a recording, in nanoseconds since its start. All zeros is the whole. */
struct xp_window {
	bool is_set;
	uint64_t from_ns, to_ns; // the second is later, and may be UINT64_MAX
};

/** What has to be settled before samples are counted. */
struct xp_scope {
	unsigned int omissions; // enum xp_omission
	unsigned int states;    // enum xp_shown
	bool splits_cpus;
	bool wants_waits, keeps_schedule, keeps_stolen;
	struct xp_period period; // unless it is all of the time, the load sets the window by it
	struct xp_window window;
	struct xp_grid grid;
	bool is_part;                      // of a profile that is merged from several recordings
	bool forgives_damage;              // as in xp_recording_measure()
	xp_progress_callback *on_progress; // or NULL; gets each reading of the accounting
	xp_schedule_callback *on_schedule; // or NULL
	void *context;
};

/** Within the scope. */
struct xp_domain_totals {
	const char *label;
	const char *stable_label; // what any recording calls it; NULL until `diff` asks
	// If two VMs had its name at one time, these are they. Else 0.
	uint32_t twins[2];
	bool is_left_out;        // by the filter on domains
	bool has_threads;        // in any of its samples
	struct xp_image *kernel; // the image that was given for it, or NULL
	struct xp_times times;
	struct xp_off_cpu_times off_cpu;
	// Of all that was taken on its vCPUs, whatever the filters.
	uint64_t samples[XENPROF_MAX_EVENTS], weight[XENPROF_MAX_EVENTS];
	uint64_t later_weight[XENPROF_MAX_EVENTS]; // the part after its last accounting
};

/** What the recording's source could do. */
struct xp_source_traits {
	bool sees_xen;     // Xen's own time
	bool is_timer;     // and no hardware counter
	bool pauses_vcpus; // to sample them, so that Xen's work shows at the guest's addresses
	bool is_local;     // one Linux sampled itself, so its one domain is the machine
	bool misses_kernel;
	bool follows_processes; // and not whole CPUs
	bool lacks_layers;      // folded stacks that mark no frame as the kernel's
};

/** A domain as one host knew it. A guest that rebooted or migrated has several. */
struct xp_instance {
	const char *host;
	uint64_t covered_ns; // how long its host was recorded, or any of a migrated guest's
	uint32_t domain;
	uint16_t domid;
};

/** One of the recordings of a merged profile, kept for a replay. */
struct xp_part {
	struct xp_recording *recording;
	struct xp_window window;
	uint32_t *sites; // by its ids, the merged ones or 0
};

/** A time of which a host's history has nothing. */
struct xp_gap {
	struct xp_span span;
	const char *host, *reason; // the second may be empty
};

/**
 * What a profile has if it was merged, from a directory or from several files. Its samples' clock
 * is then the time since 1970, and its recording holds only what is in scope.
 */
struct xp_merged {
	size_t nr_recordings; // 0 unless it was merged
	uint32_t nr_hosts;
	uint64_t covered_ns; // the most that was recorded of one host
	XP_ARRAY(struct xp_instance) instances;
	XP_ARRAY(struct xp_part) parts;
	XP_ARRAY(struct xp_gap) gaps;
	XP_ARRAY(const char *) notes; // for the header
	XP_ARRAY(char *) texts;       // the memory of its strings
};

struct xp_profile {
	char *path;
	struct xp_recording *recording;
	const struct xp_arch *arch; // the recording's
	struct xp_source_traits source;
	struct xp_scope scope;
	XP_ARRAY(struct xp_entry) entries; // those with no site come last
	struct xp_domain_totals *domains;  // indexed as the recording's are
	uint32_t host;                     // made up, and last, if the recording has none
	bool has_host;
	uint32_t event;            // the one that is selected, or the first
	bool is_filtered;          // by more than its event
	const char *vcpus, *cpus;  // the filters on them, or NULL
	const char *sample_filter; // the key of a filter that vCPUs and their waits lack, or NULL
	struct xp_amount selected[XENPROF_MAX_EVENTS];
	// These are of the scope, whatever the filters.
	XP_ARRAY(struct xp_vcpu_times) vcpu_times; // in order of domain and vCPU
	uint64_t in_scope;                         // samples, of all events
	double lost_weight;
	double unaccounted_ns; // CPU time that Xen counted for no vCPU
	struct xp_amount
		late[XENPROF_MAX_EVENTS]; // the late samples, and the time by which they were
	uint16_t usual_weight[XENPROF_MAX_EVENTS]; // or 0, if no sample is taken for late
	struct xp_waits waits;
	XP_ARRAY(struct xp_off_cpu_sample) off_cpu_samples; // those shown, if it can be replayed
	// A series has these, in place of the times of its vCPUs and domains.
	xp_time_steps intervals;
	struct xp_merged merged;
	struct xp_labels *labels;
	const char *unknown_label; // for a cgroup that was not recorded
	struct xp_image_set *images;
};

static inline const struct xp_site *xp_entry_site(const struct xp_profile *profile,
                                                  const struct xp_entry *entry)
{
	static const struct xp_site none;

	return entry->site ? xp_site_at(profile->recording, entry->site) : &none;
}

/** NULL if the thread is unknown, or was only interrupted. */
const struct xp_thread *xp_entry_thread(const struct xp_profile *profile,
                                        const struct xp_entry *entry);

static inline bool xp_is_timed(const struct xp_profile *profile, uint32_t event)
{
	return profile->recording->session.events[event].period_ns;
}

/** The part of the recording's length that is in scope. */
uint64_t xp_profile_duration_ns(const struct xp_profile *profile);
/** The same, less any gaps between merged recordings. Rates are of this. */
uint64_t xp_profile_covered_ns(const struct xp_profile *profile);
/** That part, on the samples' clock. */
struct xp_span xp_profile_span(const struct xp_profile *profile);
/** The samples that were lost in that part, whatever the filters. */
uint64_t xp_profile_lost(const struct xp_profile *profile);
/** As a percentage of what is selected of @event. */
double xp_percent(const struct xp_profile *profile, uint32_t event, double value);

/** @value in milliseconds, or NAN if @event is no clock. */
double xp_ms(const struct xp_profile *profile, uint32_t event, double value);
/** A bit for each state that has a figure, or 0 if the recording has no vCPUs' states. */
unsigned int xp_known_states(const struct xp_profile *profile);
/** The domain that pays for an entry: the one served, a stub domain's owner, or its own. */
uint32_t xp_payer_of(const struct xp_profile *profile, const struct xp_entry *entry);

/** Whether that is only an estimate. */
static inline bool xp_is_estimate(const struct xp_profile *profile, const struct xp_entry *entry)
{
	return xp_entry_site(profile, entry)->is_estimate &&
	       xp_payer_of(profile, entry) != entry->domain;
}

/** Whether there is no point in naming its domain. */
static inline bool xp_is_one_machine(const struct xp_profile *profile)
{
	return profile->source.is_local && profile->recording->domains.count <= 3; // and two blanks
}

static inline bool xp_is_import(const struct xp_profile *profile)
{
	return !strcmp(profile->recording->session.source_reason, "imported");
}

/** Its stacks have their own headings, if any, and its one domain is only a name. */
static inline bool xp_is_folded_import(const struct xp_profile *profile)
{
	return !strcmp(profile->recording->session.source, "folded");
}

static inline bool xp_knows_loss(const struct xp_profile *profile)
{
	return profile->recording->totals.lost ||
	       !(profile->recording->session.traits & XP_SOURCE_HIDES_LOSS);
}

/** An import may not know on which CPU any sample was taken. */
static inline bool xp_has_cpus(const struct xp_profile *profile)
{
	return profile->recording->session.nr_cpus || !xp_is_import(profile);
}

/** An import of text with no time field has neither a length nor an order. */
static inline bool xp_has_times(const struct xp_profile *profile)
{
	return profile->recording->end_ns > profile->recording->start_ns ||
	       !profile->recording->kept;
}

/** Put vcpu_times in their order. */
void xp_sort_vcpus(struct xp_profile *profile);

/** Keep the entries for which @keeps returns true. */
void xp_profile_filter(struct xp_profile *profile,
                       bool (*keeps)(struct xp_profile *, const struct xp_entry *, void *),
                       void *context);
