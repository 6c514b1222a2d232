# SPDX-License-Identifier: GPL-3.0-or-later
# `make fuzz`, which runs each harness in tests/fuzz for FUZZ_SECONDS, and the tests' extra needs.

FUZZ_SECONDS ?= 300
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: fuzz fuzz-packages reader-packages

# A second make, as this one asked pkg-config before the packages were there.
fuzz: packages
	@$(MAKE) -s $(FUZZERS:%=build/fuzzers/%) build/bin/xenprof build/lab/example_recording
	@tests/fuzz/run $(FUZZ_SECONDS) $(FUZZERS)

build/fuzz/%.o: %.c | fuzz-packages
	@mkdir -p $(@D)
	clang $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

build/fuzz/all.a: $(filter-out %/main.o,$(call objects,fuzz,lib/*/*.c lib/*/*/*.c pp/*.c pp/*/*.c \
	coordinator/*.c coordinator/*/*.c domu-agent/*.c domu-agent/*/*.c tests/unit/support/rig.c \
	tests/unit/support/snapshot.c tests/unit/support/sealed_samples.c \
	tests/unit/support/guest_kernel.c)) $(PROTOS:%=build/fuzz/%)
	@rm -f $@
	@$(AR) qcsT $@ $^

build/fuzzers/%: build/fuzz/tests/fuzz/%_fuzz.o build/fuzz/all.a
	@mkdir -p $(@D)
	clang $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(COORDINATOR_LIBS) $(PP_LIBS) $(LIB_LIBS) -o $@

fuzz-packages:
	@tests/install-packages tests/fuzz/packages.txt

# Other people's readers of our exports. `make demo` does without them.
check test test-more: reader-packages
reader-packages: packages
	@tests/readers/install

build/lab/example_recording: build/libxenprof.a

# The sampler's own files, over stand-ins for Xen's headers.
build/sanitized/tests/unit/hypervisor/%.o build/tidy/tests/unit/hypervisor/%.ok: \
	LANGUAGE += -Itests/unit/hypervisor -iquote hypervisor-patch

# In a test that includes fake_host.h, each XP_REPLACE() takes the place of the real thing.
$(patsubst tests/%.c,build/%,$(shell grep -l fake_host.h tests/unit/*/*_test.c)): private SANITIZE += \
	$(shell sed -n 's/^[a-z ]*XP_REPLACE(\(.*\));/-Wl,--wrap=\1/p' tests/unit/support/fake_*.c)

# A coordinator that checks each of Xen's stacks against the compiler's unwind data.
build/xen-$(XEN_SERIES)/compare-xen-stacks: build/obj/tests/lab/compare-xen-stacks.o \
	$(COORDINATOR_OBJECTS) build/libxenprof.a
	$(LINK_COORDINATOR) -Wl,--wrap=xp_unwind_xen
include tests/lab/windows/rules.mk

# Not in build/lab, all of which goes into each guest.
build/tools/busy_schedule: $(call objects,obj,coordinator/schedule/tracker.c coordinator/schedule/queues.c)
build/tools/%: build/obj/tests/tools/%.o build/libxenprof.a
	@mkdir -p $(@D)
	$(CC) $(filter %.o,$^) build/libxenprof.a $(PP_LIBS) $(LIB_LIBS) -o $@
