// SPDX-License-Identifier: GPL-3.0-or-later
// Pushing each closed recording to one store.
#include "exporter/push/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "exporter/digest.h"
#include "exporter/metrics/counters.h"
#include "lib/history/gaps.h"

#define FIRST_DELAY_NS XP_NS_PER_S
#define LAST_DELAY_NS (60 * XP_NS_PER_S)
#define MAX_WAIT_NS (600 * XP_NS_PER_S) // whatever the store asks for

/** As it lies in its file. It is written in place, which a full disk allows. */
struct place {
	uint64_t done_ns;  // the last recording that needs nothing more
	uint64_t begun_ns; // a later one, or 0
	uint64_t requests; // of that one, which need nothing more
	// The last that was seen, and how many there were after done_ns up to it.
	uint64_t seen_ns, waiting;
};

enum count {
	SENT_SAMPLES,
	REFUSED_SAMPLES,
	FAILURES,
	// Of recordings.
	DELETED,
	TOO_OLD,
	UNREADABLE,
	REFUSED,
	WAITING,
	NR_COUNTS
};

struct xp_pusher {
	enum xp_store_kind kind;
	struct xp_client *client;
	const struct xp_recordings *recordings;
	int fd;
	struct place place;
	uint64_t counts[NR_COUNTS];

	GBytes *digest; // of the recording that is begun, or NULL
	size_t offset;  // of its next request
	bool is_posting, was_refused;
	uint64_t due_ns, delay_ns; // the second is 0 unless the last try failed
};

static void save_place(struct xp_pusher *pusher)
{
	// If this fails, some requests are sent again after a restart.
	(void)!pwrite(pusher->fd, &pusher->place, sizeof(pusher->place), 0);
	pusher->counts[WAITING] = pusher->place.waiting;
}

static void start_afresh(struct xp_pusher *pusher)
{
	const uint64_t last_ns = xp_recordings_last(pusher->recordings);

	pusher->place = (struct place){ .done_ns = last_ns, .seen_ns = last_ns };
}

struct xp_pusher *xp_pusher_new(enum xp_store_kind kind, struct xp_client *client, int fd,
                                const struct xp_recordings *recordings)
{
	struct xp_pusher *pusher = xp_alloc(1, sizeof(*pusher));

	*pusher = (struct xp_pusher){
		.kind = kind, .client = client, .recordings = recordings, .fd = fd
	};
	if (pread(fd, &pusher->place, sizeof(pusher->place), 0) != sizeof(pusher->place))
		start_afresh(pusher);
	save_place(pusher);
	return pusher;
}

void xp_pusher_drop(struct xp_pusher **pusher)
{
	if (!*pusher)
		return;
	xp_client_drop(&(*pusher)->client);
	g_bytes_unref((*pusher)->digest);
	free(XP_TAKE(*pusher));
}

static void count_dropped(struct xp_pusher *pusher, enum count reason, uint64_t count)
{
	static const char *const causes[NR_COUNTS] = {
		[DELETED] = "the history's bounds have had them deleted",
		[TOO_OLD] = "they are older than it takes",
		[UNREADABLE] = "they cannot be read",
	};

	if (count)
		xp_say("%s will never get %" PRIu64 " of the history's recordings: %s",
		       xp_store_names[pusher->kind], count, causes[reason]);
	pusher->counts[reason] += count;
}

static void pass_recording(struct xp_pusher *pusher, uint64_t unix_ns)
{
	struct place *place = &pusher->place;

	g_clear_pointer(&pusher->digest, g_bytes_unref);
	place->done_ns = unix_ns;
	place->waiting -= place->waiting > 0;
	save_place(pusher);
}

/** Notice what has been deleted, added, or has grown too old. */
static void update_backlog(struct xp_pusher *pusher)
{
	const struct xp_recordings *recordings = pusher->recordings;
	const uint64_t max_age_ns = xp_stores[pusher->kind]->max_age_ns, now_ns = xp_real_time_ns();
	struct place *place = &pusher->place;

	// The clock was set back.
	if (place->done_ns > now_ns)
		start_afresh(pusher);
	const struct place before = *place;
	const size_t first = xp_recordings_after(recordings, place->done_ns);
	const size_t left = XP_MAX(xp_recordings_after(recordings, place->seen_ns), first) - first;
	size_t next = first;

	count_dropped(pusher, DELETED, place->waiting - XP_MIN(place->waiting, left));
	while (max_age_ns && next < recordings->closed.count &&
	       recordings->closed.items[next] + max_age_ns < now_ns)
		place->done_ns = recordings->closed.items[next++];
	count_dropped(pusher, TOO_OLD, next - first);
	place->seen_ns = xp_recordings_last(recordings);
	place->waiting = recordings->closed.count - next;
	if (memcmp(&before, place, sizeof(before)))
		save_place(pusher);
}

/** The body of the request at the offset, or NULL if the digest has no more. */
static const void *next_request(const struct xp_pusher *pusher, struct xp_request_header *header)
{
	const void *bytes = g_bytes_get_region(pusher->digest, sizeof(*header), pusher->offset, 1);

	if (!bytes)
		return NULL;
	memcpy(header, bytes, sizeof(*header));
	return g_bytes_get_region(pusher->digest, 1, pusher->offset + sizeof(*header),
	                          header->size);
}

static void begin_recording(struct xp_pusher *pusher, uint64_t unix_ns)
{
	struct place *place = &pusher->place;
	struct xp_request_header header;

	g_bytes_unref(pusher->digest);
	pusher->digest = xp_digest(unix_ns, pusher->kind);
	if (!pusher->digest) {
		count_dropped(pusher, errno == ENOENT ? DELETED : UNREADABLE, 1);
		pass_recording(pusher, unix_ns);
		return;
	}
	place->requests = place->begun_ns == unix_ns ? place->requests : 0;
	place->begun_ns = unix_ns;
	pusher->offset = 0;
	pusher->was_refused = false;
	for (uint64_t i = 0; i < place->requests && next_request(pusher, &header); i++)
		pusher->offset += sizeof(header) + header.size;
}

static void retry_later(struct xp_pusher *pusher, struct xp_result result)
{
	if (!pusher->delay_ns)
		xp_say("cannot push to %s: %s; its profiles wait in the history",
		       xp_store_names[pusher->kind], result.why);
	pusher->counts[FAILURES]++;
	pusher->delay_ns = CLAMP(2 * pusher->delay_ns, FIRST_DELAY_NS, LAST_DELAY_NS);
	// A fleet must not come back all at once.
	pusher->due_ns = xp_monotonic_ns() + XP_MIN(result.wait_ns, MAX_WAIT_NS) +
	                 (uint64_t)(g_random_double_range(0.5, 1) * (double)pusher->delay_ns);
}

static void take_result(struct xp_pusher *pusher, struct xp_result result)
{
	const char *name = xp_store_names[pusher->kind];
	struct xp_request_header header = { 0 };

	pusher->is_posting = false;
	if (result.outcome == XP_FAILED) {
		retry_later(pusher, result);
		return;
	}
	if (pusher->delay_ns)
		xp_say("%s answers again", name);
	pusher->delay_ns = 0;
	next_request(pusher, &header);
	pusher->counts[result.outcome == XP_SENT ? SENT_SAMPLES : REFUSED_SAMPLES] +=
		header.samples;
	if (result.outcome != XP_SENT && !pusher->was_refused) {
		xp_say("%s refuses a profile: %s", name, result.why);
		pusher->counts[REFUSED]++;
		pusher->was_refused = true;
	}
	pusher->offset += sizeof(header) + header.size;
	pusher->place.requests++;
	if (next_request(pusher, &header))
		save_place(pusher);
	else
		pass_recording(pusher, pusher->place.begun_ns);
}

/** Post the next request, or get a step nearer to that. */
static void advance(struct xp_pusher *pusher, uint64_t unix_ns)
{
	struct xp_request_header header;

	if (!pusher->digest || pusher->place.begun_ns != unix_ns) {
		begin_recording(pusher, unix_ns);
		return;
	}
	const void *body = next_request(pusher, &header);

	pusher->is_posting = body;
	if (body)
		xp_client_post(pusher->client, body, header.size);
	else
		pass_recording(pusher, unix_ns);
}

uint64_t xp_pusher_run(struct xp_pusher *pusher)
{
	const struct xp_recordings *recordings = pusher->recordings;

	if (pusher->is_posting && xp_client_result(pusher->client).outcome == XP_UNDER_WAY)
		return UINT64_MAX;
	if (pusher->is_posting)
		take_result(pusher, xp_client_result(pusher->client));
	update_backlog(pusher);

	const uint64_t now_ns = xp_monotonic_ns();

	if (!pusher->place.waiting)
		return UINT64_MAX;
	if (now_ns < pusher->due_ns)
		return pusher->due_ns - now_ns;
	advance(pusher, recordings->closed.items[recordings->closed.count - pusher->place.waiting]);
	return 0;
}

void xp_pushers_print(struct xp_pusher *const pushers[XP_NR_STORES], GString *out)
{
	static const struct {
		const char *labels;
		const char *name, *help; // or NULL, for the same as above
	} rows[NR_COUNTS] = {
		[SENT_SAMPLES] = { ",result=\"sent\"", "xenprof_push_samples_total",
		                   "Samples in the requests that a store has taken or refused." },
		[REFUSED_SAMPLES] = { .labels = ",result=\"refused\"" },
		[FAILURES] = { "", "xenprof_push_failures_total",
		               "Requests that failed, and are tried again." },
		[DELETED] = { ",reason=\"deleted\"", "xenprof_push_dropped_recordings_total",
		              "Recordings, of a minute at most, that a store will never have "
		              "whole." },
		[TOO_OLD] = { .labels = ",reason=\"too_old\"" },
		[UNREADABLE] = { .labels = ",reason=\"unreadable\"" },
		[REFUSED] = { .labels = ",reason=\"refused\"" },
		[WAITING] = { "", "xenprof_push_waiting_recordings",
		              "Closed recordings that have yet to be pushed." },
	};
	const char *name = NULL;

	for (size_t i = 0; i < NR_COUNTS; i++) {
		for (size_t store = 0; store < XP_NR_STORES; store++) {
			if (!pushers[store])
				continue;
			if (rows[i].name && name != rows[i].name)
				xp_print_family(out, name = rows[i].name, rows[i].help);
			g_string_append_printf(out, "%s{store=\"%s\"%s} %" PRIu64 "\n", name,
			                       xp_store_names[store], rows[i].labels,
			                       pushers[store]->counts[i]);
		}
	}
}
