// SPDX-License-Identifier: GPL-3.0-or-later
// A host for whole sessions in a plain process. The linker puts these in the places of Xen's
// libraries, xenstore, the sampler and the peers' processes. Time passes only while a session
// sleeps.
#pragma once

#include <glib.h>

#include "coordinator/session/options.h"
#include "coordinator/xen/host.h"
#include "lib/recording/reader.h"
#include "tests/unit/support/images.h"

/** Use fake_NAME() for NAME(). tests/rules.mk turns each of these into a --wrap option. */
#define XP_REPLACE(name) __typeof__(name) __wrap_##name __attribute__((alias("fake_" #name)))

#define XP_FAKE_RECORDING "session.xp"
#define XP_FAKE_STEP_NS (10 * XP_NS_PER_MS) // a busy domain has one kernel sample in each
#define XP_FAKE_LOOK_NS (50 * XP_NS_PER_MS) // what a look takes, unless a test says otherwise

enum xp_fake_manner {
	XP_FAKE_GOOD,
	XP_FAKE_SILENT,    // greets, and answers nothing
	XP_FAKE_HUNG,      // does not even greet
	XP_FAKE_GONE,      // has exited
	XP_FAKE_ABSENT,    // dom0's is not installed
	XP_FAKE_OLD,       // of another version
	XP_FAKE_FLOOD,     // sends without end
	XP_FAKE_MALFORMED, // defines a frame that is too short
	XP_FAKE_OVERSIZED,
	XP_FAKE_FOREIGN,  // answers what it was not asked
	XP_FAKE_LATE,     // sends a late name after each answer
	XP_FAKE_MISMATCH, // a worker whose image fits no domain
};

struct xp_fake_domain {
	xc_domaininfo_t info;
	bool is_busy;
	struct xp_capture_policy policy;
	enum xp_fake_manner agent;
	uint16_t serves;                 // what its agent says that it works for
	unsigned int connections, asked; // of its agent
};

/** A test reads and changes this. */
extern struct xp_fake_host {
	uint64_t now_ns;
	uint64_t started_ns; // when the source was, or 0
	/** Called after each step, with the milliseconds since then. This may be NULL. */
	void (*script)(unsigned int ms);
	GTree *domains;     // by domid
	GHashTable *keys;   // of xenstore
	GPtrArray *watches; // each as "PATH TOKEN"
	bool store_is_late;
	unsigned int notifications; // of guests
	bool lacks_counters, counters_are_stuck;
	uint32_t stack_bytes; // in each capture
	enum xp_fake_manner worker;
	uint64_t worker_ready_ns; // workers read nothing before
	uint64_t look_ns;
	bool lacks_tables, is_booting, namers_crash; // what looks find
	uint32_t nr_fields;
	bool marks_processes; // the source does, and the looks' fields tell them apart
	bool has_new_threads; // each answer is of another
	bool has_new_process; // for the next drain to mark
	unsigned int nr_drains;
	uint64_t text_end;
	unsigned int workers_asked;
	unsigned int nr_workers, nr_images; // ever started, to name from memory and from an image
	unsigned int nr_readers;            // now
	unsigned int nr_looks, nr_revoked, most_looks;
	GString *said;
} xp_fake;

/** cmocka's fixtures for each test. The host starts with an idle dom0. */
int xp_fake_boot(void **state);
int xp_fake_halt(void **state);
#define XP_FAKE_TEST(name) cmocka_unit_test_setup_teardown(name, xp_fake_boot, xp_fake_halt)

/** A busy PV guest, booted from the file "kernel". Its UUID is made from @uuid. */
struct xp_fake_domain *xp_fake_create(uint16_t domid, const char *name, uint32_t uuid);
void xp_fake_destroy(uint16_t domid);
/** NULL if there is none. */
struct xp_fake_domain *xp_fake_domain(uint16_t domid);
/** Set a domain's key, or with a NULL @value remove it. */
void xp_fake_write(uint16_t domid, const char *key, const char *value);
const char *xp_fake_read(uint16_t domid, const char *key);
/** Fire the watches on @path. */
void xp_fake_fire(const char *path);
/** Start an agent in a guest. */
void xp_fake_offer(uint16_t domid, enum xp_fake_manner manner);

/** For these files' own use. */
void xp_fake_pass(uint64_t ns);
void xp_fake_take_samples(void);
void xp_fake_run_peers(void);
void xp_fake_end_peers(void);

/** Run a session with @options, whose output and source may be left out. */
XP_RESULT xp_fake_session(struct xp_options options);
/** The same, which must succeed and keep every sample. The result lasts as long as the test. */
const struct xp_recording *xp_fake_record(struct xp_options options);
/** The @nth instance, from 0, of the domain called @name; or NULL. */
const struct xp_domain_info *xp_fake_recorded(const char *name, unsigned int nth);

struct xp_fake_counts {
	unsigned int all, by_agent, by_worker, with_caller, unanswered;
	uint32_t serves; // of the last
};

/** Of the samples of that instance. */
struct xp_fake_counts xp_fake_count(const char *name, unsigned int nth);
/** How often the session has said @words. */
unsigned int xp_fake_said(const char *words);
