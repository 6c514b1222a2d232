/* SPDX-License-Identifier: GPL-2.0-only */
/* Attaches the sampler to a Xen that it is built into. */
#include <xen/cpu.h>
#include <xen/init.h>
#include <xen/softirq.h>

#include "common/control.h"
#include "common/schedule.h"
#include "common/session.h"
#include "x86/capture.h"
#include "x86/cause.h"

extern softirq_handler softirq_handlers[];

static int __init cf_check xenprof_boot(void)
{
    xenprof_cause_init();
    xenprof_init(XENPROF_SOFTIRQ);
    open_softirq(XENPROF_SOFTIRQ, xenprof_capture);
    xenprof_schedule_attach(softirq_handlers);
    register_cpu_notifier(&xenprof_cpu_notifier);

    return hypfs_add_leaf(&hypfs_root, &xenprof_node, true);
}
/* Before the other CPUs come up and take timer interrupts. */
presmp_initcall(xenprof_boot);
