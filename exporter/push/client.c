// SPDX-License-Identifier: GPL-3.0-or-later
// Posting to a store by libcurl, and what its answer means.
#include "exporter/push/client.h"

#include <glib.h>
#include <string.h>

#include "lib/util/version.h"

#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 60L
#define MAX_REPLY_BYTES 4096
#define SHOWN_REPLY_BYTES 200

/** Return from the calling function if the option cannot be set. */
#define SET(curl, option, value)                                                                   \
	do {                                                                                       \
		const CURLcode code_ = curl_easy_setopt(curl, option, value);                      \
		if (code_)                                                                         \
			return code_;                                                              \
	} while (0)

struct xp_client {
	CURLM *multi;
	CURL *curl;
	struct curl_slist *headers;
	const struct xp_store_type *type;
	GByteArray *reply;
	struct xp_result result;
	char why[CURL_ERROR_SIZE];
};

static size_t keep_reply(char *bytes, size_t one, size_t size, void *context)
{
	GByteArray *reply = context;

	g_byte_array_append(reply, (uint8_t *)bytes, XP_MIN(size, MAX_REPLY_BYTES - reply->len));
	return one * size;
}

static void add_header(struct xp_client *client, const char *name, const char *value)
{
	XP_AUTO_FREE char *line = value ? xp_format("%s: %s", name, value) : NULL;

	if (line)
		client->headers = curl_slist_append(client->headers, line);
}

static CURLcode set_credentials(CURL *curl, const char *user, const struct xp_credentials *given)
{
	struct curl_blob authorities = { .data = given->authorities,
		                         .len = strlen(given->authorities ?: "") };

	if (given->authorities) {
		SET(curl, CURLOPT_CAINFO_BLOB, &authorities);
		SET(curl, CURLOPT_CAPATH, NULL);
	}
	if (!given->token)
		return CURLE_OK;
	if (user)
		return curl_easy_setopt(curl, CURLOPT_USERNAME, user)
		               ?: curl_easy_setopt(curl, CURLOPT_PASSWORD, given->token);
	return curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER)
	               ?: curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, given->token);
}

static CURLcode set_options(struct xp_client *client, const struct xp_store_config *config)
{
	const struct xp_store_type *type = client->type;
	XP_AUTO_FREE char *url = xp_format(
		"%s%s", config->url, g_str_has_suffix(config->url, type->path) ? "" : type->path);
	CURL *curl = client->curl;

	add_header(client, "Content-Type", type->content_type);
	add_header(client, "Content-Encoding", type->is_gzipped ? "gzip" : NULL);
	add_header(client, "X-Scope-OrgID", config->tenant);
	// A proxy from the environment would see a token that was allowed because it stays here.
	if (config->token_file && g_ascii_strncasecmp(url, "https:", strlen("https:")))
		SET(curl, CURLOPT_PROXY, "");
	SET(curl, CURLOPT_URL, url);
	SET(curl, CURLOPT_PROTOCOLS_STR, "http,https");
	// These two keep to what the static program has.
	SET(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	SET(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
	SET(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	SET(curl, CURLOPT_HTTPHEADER, client->headers);
	SET(curl, CURLOPT_USERAGENT, "xenprof/" XP_VERSION);
	SET(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS);
	SET(curl, CURLOPT_NOSIGNAL, 1L);
	SET(curl, CURLOPT_ERRORBUFFER, client->why);
	SET(curl, CURLOPT_WRITEFUNCTION, keep_reply);
	SET(curl, CURLOPT_WRITEDATA, client->reply);
	return curl_easy_setopt(curl, CURLOPT_PRIVATE, client);
}

struct xp_error *xp_client_new(CURLM *multi, enum xp_store_kind kind,
                               const struct xp_store_config *config,
                               const struct xp_credentials *credentials, struct xp_client **out)
{
	XP_AUTO(xp_client) client = xp_alloc(1, sizeof(*client));

	*client = (struct xp_client){ .multi = multi,
		                      .curl = curl_easy_init(),
		                      .type = xp_stores[kind],
		                      .reply = g_byte_array_new() };
	const CURLcode code = set_options(client, config)
	                              ?: set_credentials(client->curl, config->user, credentials);

	if (code)
		return xp_error_new(XP_ERR_UNSUPPORTED, "libcurl cannot push to %s: %s",
		                    config->url, curl_easy_strerror(code));
	*out = XP_TAKE(client);
	return NULL;
}

void xp_client_drop(struct xp_client **pointer)
{
	struct xp_client *client = XP_TAKE(*pointer);

	if (!client)
		return;
	curl_multi_remove_handle(client->multi, client->curl);
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	g_byte_array_unref(client->reply);
	free(client);
}

void xp_client_post(struct xp_client *client, const void *body, size_t size)
{
	client->result = (struct xp_result){ .outcome = XP_UNDER_WAY, .why = client->why };
	g_byte_array_set_size(client->reply, 0);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
	curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body);
	const CURLMcode code = curl_multi_add_handle(client->multi, client->curl);

	if (code)
		client->result = (struct xp_result){ .outcome = XP_FAILED,
			                             .why = curl_multi_strerror(code) };
}

static enum xp_outcome outcome_of(const struct xp_client *client, long status)
{
	const struct xp_store_type *type = client->type;

	if (status / 100 == 2)
		return type->is_partly_refused && type->is_partly_refused(client->reply->data,
		                                                          client->reply->len)
		               ? XP_REFUSED_FOR_GOOD
		               : XP_SENT;
	if (status / 100 == 5)
		return type->retries_any_server_error || (status >= 502 && status <= 504)
		               ? XP_FAILED
		               : XP_REFUSED_FOR_GOOD;
	// The others, such as a wrong token or URL, would hit every request, and can be mended.
	return status == 400 || status == 413 || status == 422 ? XP_REFUSED_FOR_GOOD : XP_FAILED;
}

/** The start of the reply's text, without the bytes that a protocol buffer puts around it. */
static void describe_reply(struct xp_client *client, long status)
{
	char text[SHOWN_REPLY_BYTES + 1] = "";

	for (size_t i = 0; i < XP_MIN(client->reply->len, SHOWN_REPLY_BYTES); i++)
		text[i] = g_ascii_isprint(client->reply->data[i]) ? (char)client->reply->data[i]
		                                                  : ' ';
	snprintf(client->why, sizeof(client->why), "HTTP %ld %s", status, g_strstrip(text));
	g_strchomp(client->why);
}

static void take_result(struct xp_client *client, CURLcode code)
{
	curl_off_t seconds = 0;
	long status = 0;

	curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
	client->result.outcome = code ? XP_FAILED : outcome_of(client, status);
	client->result.wait_ns = CLAMP(seconds, 0, INT32_MAX) * XP_NS_PER_S;
	if (!code)
		describe_reply(client, status);
	else if (!*client->why)
		client->result.why = curl_easy_strerror(code);
	curl_multi_remove_handle(client->multi, client->curl);
}

void xp_clients_run(CURLM *multi)
{
	struct xp_client *client;
	int count;

	curl_multi_perform(multi, &count);
	for (const CURLMsg *message; (message = curl_multi_info_read(multi, &count));)
		if (!curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&client))
			take_result(client, message->data.result);
}

struct xp_result xp_client_result(const struct xp_client *client)
{
	return client->result;
}
