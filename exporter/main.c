// SPDX-License-Identifier: GPL-3.0-or-later
// xenprof-exporter, which `xenprof serve` runs: the metrics and the push, from a history's files.
// This part keeps root. It opens what its child needs, and then only has recordings digested.
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "exporter/digest.h"
#include "exporter/loop.h"
#include "exporter/metrics/server.h"
#include "lib/history/files.h"
#include "lib/history/service.h"
#include "lib/sandbox/fs.h"
#include "lib/sandbox/sandbox.h"
#include "lib/util/command.h"

#define MAX_SECRET_BYTES (16 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
// The static program has Debian's libcurl, which looks only where Debian keeps them.
#define RED_HAT_AUTHORITIES "/etc/pki/tls/certs/ca-bundle.crt"

static const char *config_path, *history = XP_HISTORY_DIRECTORY;
static struct xp_handover handover = { .listener = -1 };

static const struct poptOption options[] = {
	{ "config", 'c', POPT_ARG_STRING, &config_path, 0, "the settings of `xenprof serve`",
	  "FILE" },
	{ "history", 0, POPT_ARG_STRING, &history, 0, "its history", "DIR" },
	{ "service", 0, POPT_ARG_INT, &handover.service, 0,
	  "report the cost of this process and its descendants", "PID" },
	POPT_TABLEEND
};

/** Into one allocation, so that it can be wiped. */
static struct xp_error *read_file(const char *path, char **out)
{
	struct stat status;
	XP_AUTO_CLOSE int fd = xp_fs_open_regular(path, 0, &status);
	const size_t size = fd < 0 ? 0 : XP_MIN(status.st_size, MAX_SECRET_BYTES);

	*out = xp_alloc(size + 1, 1);
	if (fd >= 0 && read(fd, *out, size) >= 0)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "cannot read %s: %s", path, strerror(errno)),
		"mend its name in the settings of `xenprof serve`");
}

static struct xp_error *read_token(const char *path, char **token)
{
	XP_TRY(read_file(path, token));
	if (g_str_has_prefix(*token, BYTE_ORDER_MARK))
		memset(*token, ' ', strlen(BYTE_ORDER_MARK));
	const char *end = g_strstrip(*token);

	while (g_ascii_isprint(*end))
		end++;
	if (**token && !*end)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s holds no token", path),
	                       "put the token in it alone, as one line of ASCII");
}

static struct xp_error *prepare_store(const struct xp_config *config, enum xp_store_kind kind)
{
	const struct xp_store_config *store = &config->stores[kind];
	struct xp_credentials *credentials = &handover.credentials[kind];
	XP_AUTO_FREE char *place = xp_format("%s/pushed-to-%s", history, xp_store_names[kind]);

	handover.places[kind] = -1;
	// If it is wanted again, it is not to get what was recorded meanwhile.
	if (!store->url) {
		unlink(place);
		return NULL;
	}
	if (store->token_file)
		XP_TRY(read_token(store->token_file, &credentials->token));
	if (config->ca_file || !access(RED_HAT_AUTHORITIES, R_OK))
		XP_TRY(read_file(config->ca_file ?: RED_HAT_AUTHORITIES,
		                 &credentials->authorities));
	handover.places[kind] = open(place, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	return handover.places[kind] < 0 ? xp_error_os("cannot open %s", place) : NULL;
}

static struct xp_error *prepare(const struct xp_config *config)
{
	handover.config = config;
	handover.service = handover.service ?: getpid();
	handover.directory = open(history, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	handover.changes = xp_history_watch(history);
	if (handover.directory < 0 || handover.changes < 0)
		return xp_error_remedy(xp_error_os("cannot watch %s", history),
		                       "run `xenprof serve`, as root");
	for (enum xp_store_kind kind = 0; kind < XP_NR_STORES; kind++)
		XP_TRY(prepare_store(config, kind));
	if (config->listen.any.sa_family == AF_UNSPEC)
		return NULL;
	return xp_server_listen(&config->listen, &handover.listener);
}

static struct xp_error *be_child(void *unused)
{
	(void)unused;
	return xp_export_for_ever(&handover);
}

/** Each parser is a copy of this process. */
static void forget_tokens(void)
{
	for (size_t i = 0; i < XP_NR_STORES; i++) {
		char *token = handover.credentials[i].token;

		if (token)
			explicit_bzero(token, malloc_usable_size(token));
	}
}

static struct xp_error *run(const char *const *operands)
{
	XP_AUTO(xp_config) config = NULL;
	struct xp_sandbox *sandbox;

	(void)operands;
	XP_TRY(xp_config_read(config_path, &config));
	XP_TRY(prepare(config));
	if (handover.listener < 0 && !config->stores[XP_PYROSCOPE].url &&
	    !config->stores[XP_OTLP].url)
		return NULL;
	const int kept[] = { handover.directory, handover.changes, handover.listener,
		             handover.places[XP_PYROSCOPE], handover.places[XP_OTLP] };
	const struct xp_sandbox_policy policy = { .context = (char *)history,
		                                  .serve = xp_digest_serve,
		                                  .kept_fds = kept,
		                                  .nr_kept_fds = XP_COUNT(kept),
		                                  .keeps_network = true };

	XP_TRY(xp_sandbox_start(&policy, be_child, &sandbox));
	forget_tokens();
	return xp_sandbox_finish(sandbox);
}

int main(int argc, const char **argv)
{
	static const struct xp_command command = {
		.name = XP_EXPORTER,
		.summary = "give metrics and push profiles, on behalf of `xenprof serve`",
		.options = options,
		.run = run,
	};

	return xp_error_report(xp_command_run(&command, XP_EXPORTER, argc, argv));
}
