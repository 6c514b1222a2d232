# Xen's own build reads this, as arch/x86/xenprof/Makefile.
CFLAGS-y += -iquote $(srctree)/$(src)
# No header tells of this name; see PAGE_FAULT_HANDLER.
CFLAGS-y += $(shell grep -q handle_PF_IDT $(srctree)/arch/x86/x86_64/entry.S && echo -DHAVE_PF_IDT)

obj-y += common/control.o
obj-y += common/cpu.o
obj-y += common/fields.o
obj-y += common/policy.o
obj-y += common/ring-pages.o
obj-y += common/ring.o
obj-y += common/runstates.o
obj-y += common/schedule.o
obj-y += common/session.o
obj-y += common/state.o
obj-y += hooks/builtin.o
obj-y += off-cpu/waits.o
obj-y += stat/cpu.o
obj-y += stat/redirect.o
obj-y += stat/stat.o
obj-y += stat/tally.o
obj-y += stat/wrappers.o
obj-y += x86/capture.o
obj-y += x86/cause.o
obj-y += x86/core-clock.o
obj-y += x86/counters.o
obj-y += x86/guest-memory.o
obj-y += x86/nmi.o
obj-y += x86/period.o
obj-y += x86/pmu.o
obj-y += x86/sample.o
obj-y += x86/timer.o
