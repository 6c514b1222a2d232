// SPDX-License-Identifier: GPL-3.0-or-later
// A reader's state, and the taking of records into it.
#pragma once

#include "lib/recording/index/index.h"
#include "lib/recording/read_options.h"
#include "lib/waits/stored.h"

/** From ids in the file to ids in the recording. */
struct xp_id_map {
	XP_ARRAY(uint32_t) ids;
	size_t epoch_start; // where this epoch's begin
	uint32_t count;     // in this epoch
	// The first epoch's rows are distinct already, so they are neither hashed nor mapped.
	bool is_identity;
};

struct xp_reader {
	struct xp_reader_file file;
	struct xp_read_options options;
	struct xp_index index; // empty unless it was asked for
	struct xp_plan plan;
	bool is_partial; // it passes over chunks, and the index stands in for them
	bool has_begun;
	bool maps_first_sites; // the first epoch's, as it does every later one's
	uint32_t first_epoch, epoch;
	struct xp_id_map strings, frames, stacks, threads, sites, domains;
	uint32_t hypercall_page, late_name; // strings of the frames whose offsets are never omitted
	XP_ARRAY(uint16_t) depths;          // of stacks
	XP_ARRAY(char) partial_string;
	struct xp_intern ids_of_texts;
	XP_ARRAY(char *) texts;

	struct xp_span_rows span_rows;

	struct xp_intern vcpu_ids;
	XP_ARRAY(struct xp_vcpu_time) vcpu_baselines;
	struct xp_totals baseline;
	enum {
		XP_IN_PROGRESS,
		XP_IN_BASELINE,
		XP_IN_LATER_BASELINE
	} vcpus_are;
};

/** Add a record to the xp_recording that is its context. */
xp_record_callback xp_take_record;

// Each turns the file's ids into the recording's. False if one is not defined.
bool xp_translate_domain(const struct xp_reader *reader, uint32_t *id);
bool xp_translate_samples(const struct xp_id_map *sites, struct xp_sample *samples, size_t count);
