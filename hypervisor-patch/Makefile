# Xen's own build reads this, as arch/x86/xenprof/Makefile.
CFLAGS-y += -iquote $(srctree)/$(src)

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
