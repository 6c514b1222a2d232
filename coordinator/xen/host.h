// SPDX-License-Identifier: GPL-3.0-or-later
// The Xen host that we run on: handles to it, and what it says about itself.
#pragma once

#include <xencall.h>
#include <xenctrl.h>
#include <xenforeignmemory.h>
#include <xengnttab.h>

#include "coordinator/xen/handle.h"
#include "coordinator/xen/store.h"
#include "lib/symbols/symtab.h"

struct xp_host {
	xc_interface *control;
	xencall_handle *call;
	xenforeignmemory_handle *memory;
	xengnttab_handle *grants; // NULL if dom0 lacks the device
	struct xp_store *xenstore;
	xentoollog_logger *logger; // silent: failures are reported once, by us
	char *version;
	char *build_id;   // in hexadecimal, or ""
	uint32_t nr_cpus; // online
	uint32_t max_cpus;
	uint32_t cpu_khz;
};

/** Xen's own symbol table, which needs no file. */
XP_RESULT xp_host_symbols(const struct xp_host *host, struct xp_symtab **out);
/** xp_store_read() of the key with this path. */
char *xp_host_read(const struct xp_host *host, const char *format, ...) XP_PRINTF(2);
/** Fire the watches on the xenstore key @path, which @domid owns. This never waits. */
void xp_host_touch(const struct xp_host *host, uint32_t domid, const char *path);
/** "Domain-ID" if it has none, or if xenstored is late. */
char *xp_host_domain_name(const struct xp_host *host, uint32_t domid);
/** The VM's own UUID. xapi gives a domain another as its @handle while it migrates. */
void xp_host_domain_uuid(const struct xp_host *host, const uint8_t *handle, uint8_t *uuid);
/** Whether a domid whose handle was @before, and is @now, still belongs to the same domain. */
bool xp_host_is_same_handle(const uint8_t *before, const uint8_t *now);
/** Whether mapping a page of this HVM domain could populate it, and so use up its reserve. */
bool xp_host_populates_on_demand(const struct xp_host *host, uint32_t domid);
