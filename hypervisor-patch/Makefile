# Xen's own build reads this, as arch/x86/xenprof/Makefile.
obj-y += builtin.o
obj-y += capture.o
obj-y += cause.o
obj-y += control.o
obj-y += core-clock.o
obj-y += counters.o
obj-y += cpu.o
obj-y += guest-memory.o
obj-y += pmu.o
obj-y += ring.o
obj-y += runstates.o
obj-y += sample.o
obj-y += session.o
obj-y += timer.o
