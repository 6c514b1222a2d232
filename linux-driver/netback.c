// SPDX-License-Identifier: GPL-2.0-only
/*
 * Notes whose packets netback is polling. It does that in a softirq, under any thread, so no
 * thread's name can tell. A kprobe marks the start, and the napi_poll tracepoint the end.
 */
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/netdevice.h>
#include <linux/tracepoint.h>
#include <xen/xenbus.h>

#include "xenprof.h"

static DEFINE_MUTEX(probe_lock);
static struct kprobe poll_probe;
static struct tracepoint *polled_point;
static bool attached;

static int on_poll(struct kprobe *probe, struct pt_regs *regs)
{
	const struct napi_struct *napi = (void *)regs->di;
	struct device *backend = napi->dev->dev.parent;

	if (backend)
		WRITE_ONCE(xenprof_this_context()->opaque[XENPROF_WORD_SERVES],
		           to_xenbus_device(backend)->otherend_id + 1);
	return 0;
}

static void on_polled(void *data, struct napi_struct *napi, int work, int budget)
{
	WRITE_ONCE(xenprof_this_context()->opaque[XENPROF_WORD_SERVES], 0);
}

/* Failure is usual: most domains have no netback. Its work is then billed to no guest. */
static void attach(void)
{
	if (attached)
		return;
	poll_probe = (struct kprobe){ .symbol_name = "xenvif_poll", .pre_handler = on_poll };
	if (tracepoint_probe_register(polled_point, on_polled, NULL))
		return;
	attached = !register_kprobe(&poll_probe);
	if (!attached)
		tracepoint_probe_unregister(polled_point, on_polled, NULL);
}

static void detach(void)
{
	if (!attached)
		return;
	unregister_kprobe(&poll_probe);
	tracepoint_probe_unregister(polled_point, on_polled, NULL);
	attached = false;
}

static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = data;

	if (strcmp(module->name, "xen_netback"))
		return NOTIFY_DONE;
	mutex_lock(&probe_lock);
	if (state == MODULE_STATE_LIVE)
		attach();
	else if (state == MODULE_STATE_GOING)
		detach();
	mutex_unlock(&probe_lock);
	return NOTIFY_OK;
}

static struct notifier_block module_watch = { .notifier_call = on_module };

void xenprof_netback_start(void)
{
	polled_point = xenprof_find_tracepoint("napi_poll");
	if (!polled_point)
		return;
	register_module_notifier(&module_watch);
	mutex_lock(&probe_lock);
	attach();
	mutex_unlock(&probe_lock);
}

void xenprof_netback_stop(void)
{
	if (!polled_point)
		return;
	unregister_module_notifier(&module_watch);
	detach();
}
