// SPDX-License-Identifier: GPL-3.0-or-later
// Opening the Xen host, and asking it about itself.
#include "coordinator/xen/host.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#include <xen/platform.h>

#include "lib/util/words.h"

#define MAX_BUILD_ID_BYTES 64
// xapi keeps these bytes of a migrating VM's UUID. The rest is 0 where it leaves, and 1 where it
// arrives.
#define KEPT_UUID_BYTES 10

static void ignore_message(xentoollog_logger *logger, xentoollog_level level, int os_error,
                           const char *context, const char *format, va_list args)
{
	(void)logger, (void)level, (void)os_error, (void)context, (void)format, (void)args;
}

static struct xp_error *cannot_open(void)
{
	if (access("/sys/hypervisor/version", F_OK))
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED, "this machine is not running on Xen"),
			"run this in dom0; `xenprof report` works anywhere");
	return xp_error_remedy(xp_error_os("cannot open /dev/xen/privcmd"),
	                       geteuid() ? "run this as root"
	                                 : "run this in dom0, after `modprobe xen-privcmd`");
}

static char *read_build_id(const struct xp_host *host)
{
	XP_AUTO_FREE xen_build_id_t *id = xp_alloc(1, sizeof(*id) + MAX_BUILD_ID_BYTES);

	id->len = MAX_BUILD_ID_BYTES;
	const int size = xc_version(host->control, XENVER_build_id, id);

	return xp_hex(id->buf, XP_MAX(size, 0));
}

static struct xp_error *describe(struct xp_host *host)
{
	const int version = xc_version(host->control, XENVER_version, NULL);
	xen_extraversion_t extra = "";
	xc_physinfo_t machine = { 0 };

	if (xc_physinfo(host->control, &machine))
		return xp_error_remedy(xp_error_os("Xen does not take orders from here"),
		                       errno == EACCES
		                               ? "build xenprof against this Xen's libxenctrl"
		                               : "run this in dom0; a guest runs xenprof-agent");
	xc_version(host->control, XENVER_extraversion, extra);
	host->version = xp_format("%d.%d%s", version >> 16, version & 0xffff, extra);
	host->build_id = read_build_id(host);
	host->nr_cpus = machine.nr_cpus;
	host->max_cpus = machine.max_cpu_id + 1;
	host->cpu_khz = machine.cpu_khz;
	return NULL;
}

struct xp_error *xp_host_open(struct xp_host **out)
{
	static xentoollog_logger silent = { .vmessage = ignore_message };
	XP_AUTO(xp_host) host = xp_alloc(1, sizeof(*host));

	host->logger = &silent;
	host->control = xc_interface_open(&silent, &silent, 0);
	if (!host->control)
		return cannot_open();
	host->call = xc_interface_xcall_handle(host->control);
	host->memory = xc_interface_fmem_handle(host->control);
	XP_TRY(describe(host));

	host->grants = xengnttab_open(&silent, 0);
	XP_TRY(xp_store_open(&host->xenstore));
	*out = XP_TAKE(host);
	return NULL;
}

void xp_host_drop(struct xp_host **host)
{
	if (!*host)
		return;
	xp_store_drop(&(*host)->xenstore);
	xengnttab_close((*host)->grants);
	if ((*host)->control)
		xc_interface_close((*host)->control);
	free((*host)->version);
	free((*host)->build_id);
	free(XP_TAKE(*host));
}

struct xp_error *xp_host_symbols(const struct xp_host *host, struct xp_symtab **out)
{
	struct {
		struct xen_platform_op op;
		char name[256];
	} *call = xencall_alloc_buffer(host->call, sizeof(*call));
	XP_AUTO(xp_symtab) table = xp_symtab_new();
	int status;

	if (!call)
		return xp_error_os("cannot allocate a hypercall buffer");
	struct xenpf_symdata *symbol = &call->op.u.symdata;

	call->op.cmd = XENPF_get_symbol;
	call->op.interface_version = XENPF_INTERFACE_VERSION;
	symbol->name.p = call->name;
	for (;;) {
		symbol->namelen = sizeof(call->name) - 1;
		status = xencall1(host->call, __HYPERVISOR_platform_op, (uintptr_t)&call->op);
		if (status || !call->name[0])
			break;
		xp_symtab_add(table, symbol->address, 0, symbol->type, call->name, NULL);
	}
	struct xp_error *error = status ? xp_error_os("cannot list Xen's symbols") : NULL;

	xencall_free_buffer(host->call, call);
	XP_TRY(xp_error_remedy(error, "allow dom0 XENPF_get_symbol in the XSM policy"));
	xp_symtab_finish(table);
	*out = XP_TAKE(table);
	return NULL;
}

char *xp_host_read(const struct xp_host *host, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_autofree char *path = g_strdup_vprintf(format, args);
	va_end(args);
	return xp_store_read(host->xenstore, path);
}

void xp_host_touch(const struct xp_host *host, uint32_t domid, const char *path)
{
	xp_store_touch(host->xenstore, path, domid);
}

char *xp_host_domain_name(const struct xp_host *host, uint32_t domid)
{
	char *name = xp_host_read(host, "/local/domain/%u/name", domid);

	// xl's mark on a domain that is still arriving by migration.
	if (name && g_str_has_suffix(name, "--incoming"))
		*g_strrstr(name, "--incoming") = '\0';
	return name ?: xp_format("Domain-%u", domid);
}

static bool may_be_migrating(const uint8_t *handle)
{
	static const uint8_t zeros[XP_UUID_BYTES - KEPT_UUID_BYTES - 1];

	return !memcmp(handle + KEPT_UUID_BYTES, zeros, sizeof(zeros)) &&
	       handle[XP_UUID_BYTES - 1] <= 1;
}

void xp_host_domain_uuid(const struct xp_host *host, const uint8_t *handle, uint8_t *uuid)
{
	memcpy(uuid, handle, XP_UUID_BYTES);
	if (!may_be_migrating(handle))
		return;
	XP_AUTO_FREE char *temporary = xp_uuid_text(handle);
	XP_AUTO_FREE char *own = xp_host_read(host, "/vm/%s/%s-uuid", temporary,
	                                      handle[XP_UUID_BYTES - 1] ? "final" : "origin");
	const char *tail = own ? strrchr(own, '-') : NULL;
	guint64 number;

	if (!tail || !g_ascii_string_to_unsigned(tail + 1, 16, 0, UINT64_MAX, &number, NULL))
		return;
	for (size_t i = XP_UUID_BYTES; i-- > KEPT_UUID_BYTES; number >>= 8)
		uuid[i] = number;
}

bool xp_host_is_same_handle(const uint8_t *before, const uint8_t *now)
{
	const bool is_migrating = may_be_migrating(before) || may_be_migrating(now);

	return !memcmp(before, now, is_migrating ? KEPT_UUID_BYTES : XP_UUID_BYTES);
}

bool xp_host_populates_on_demand(const struct xp_host *host, uint32_t domid)
{
	uint64_t all, cached, unpopulated;

	// If Xen will not say, as under a strict Flask policy, it is not safe to map.
	return xc_domain_get_pod_target(host->control, domid, &all, &cached, &unpopulated) ||
	       unpopulated;
}
