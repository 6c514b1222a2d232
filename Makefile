# SPDX-License-Identifier: GPL-3.0-or-later
# Builds the programs into build/bin. README.md describes the targets.

VERSION := $(shell sed -n 's/^.define XP_VERSION "\(.*\)"/\1/p' lib/util/version.h)
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
# libxenctrl has no stable ABI, so there is one coordinator to a Xen series. With no series, only
# what needs no Xen is built, and so it is on Arm64.
XEN_SYSROOT ?=
XEN_SERIES ?= $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),$(shell \
	pkg-config --modversion xencontrol 2>/dev/null | cut -d. -f1,2))
XEN_SERIES := $(XEN_SERIES)

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wwrite-strings -Wformat-security -Wvla
SYSTEM_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I glib-2.0 2>/dev/null))
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D__XEN_TOOLS__=1 $(if $(XEN_SERIES),,-DXP_WITHOUT_XEN) -I. \
	$(SYSTEM_INCLUDES)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

# Debian's shared libbfd has no stable ABI either. A dom0 need not have libbpf.
LIB_LIBS := -l:libbfd.a -l:libsframe.a -liberty -l:libbpf.a -larchive -ldw -lelf -lzstd -llz4 -llzma -lbz2 -lz \
	-lunistring -lpopt -lm
PP_LIBS := -ljson-c -lglib-2.0
XEN_LIBS := $(if $(XEN_SERIES),-lxenstore -lxengnttab -lxentoollog -lxentoolcore)
COORDINATOR_LIBS := -lxenctrl -lxencall -lxenforeignmemory -lxenevtchn $(XEN_LIBS) \
	 -lpfm -ljson-c -lglib-2.0

objects = $(patsubst %.c,build/$(1)/%.o,$(wildcard $(2)))
PP_OBJECTS := $(call objects,obj,pp/*.c pp/*/*.c)
COORDINATOR_OBJECTS := $(call objects,xen-$(XEN_SERIES),coordinator/*.c coordinator/*/*.c)
COORDINATOR := $(XEN_SERIES:%=build/bin/xenprof-coordinator-%)
# What a session needs that does not ask Xen.
LINUX_OBJECTS := $(call objects,linux,$(addprefix coordinator/,*.c perf/*.c sinks/*.c blocked/*.c \
	$(foreach file,agent agents local_agent,agents/$(file).c) \
	$(foreach file,detached local_check verdicts,commands/$(file).c) \
	$(foreach file,accounting domains instances notes vcpu_times,domains/$(file).c) \
	$(foreach file,held_samples router sites,naming/$(file).c) \
	$(foreach file,definitions messages peer peers pending_samples transport,peers/$(file).c) \
	$(foreach file,lock options pipeline session signals status,session/$(file).c) \
	$(foreach file,events source table,sources/$(file).c)))
NEEDS_XEN := $(if $(XEN_SERIES),,%/protocol/grants.o %/transport/offer.o %/transport/relay.o %/transport/uplink.o)

.PHONY: all install lab-programs unit-tests check test test-more demo soak bench lint structure format packages clean
.DELETE_ON_ERROR:
.SECONDARY:

all: build/bin/xenprof build/bin/xenprof-agent build/bin/xenprof-coordinator-linux $(COORDINATOR)

build/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

build/xen-$(XEN_SERIES)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(XEN_SYSROOT:%=-isystem %/usr/include) -c $< -o $@

build/linux/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -DXP_WITHOUT_XEN -ffunction-sections -c $< -o $@

build/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c $< -o $@

build/libxenprof.a: $(filter-out $(NEEDS_XEN),$(call objects,obj,lib/*/*.c lib/*/*/*.c))
build/sanitized/all.a: $(filter-out %/main.o,$(call objects,sanitized,lib/*/*.c lib/*/*/*.c pp/*.c \
	pp/*/*.c coordinator/*.c coordinator/*/*.c domu-agent/*.c domu-agent/*/*.c tests/unit/support/*.c))
build/libxenprof.a build/sanitized/all.a:
	@rm -f $@
	@$(AR) qcsT $@ $^

build/bin/xenprof: $(PP_OBJECTS) build/libxenprof.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(PP_LIBS) $(LIB_LIBS) -o $@

LINK_COORDINATOR = $(CC) $(LDFLAGS) \
	$(XEN_SYSROOT:%=-L%/usr/lib/x86_64-linux-gnu -Wl,--allow-shlib-undefined) \
	$^ $(COORDINATOR_LIBS) $(LIB_LIBS) -o $@
$(COORDINATOR): $(COORDINATOR_OBJECTS) build/libxenprof.a
	@mkdir -p $(@D)
	$(LINK_COORDINATOR)

build/bin/xenprof-coordinator-linux: $(LINUX_OBJECTS) build/libxenprof.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -Wl,--gc-sections $^ -lpfm -lglib-2.0 $(LIB_LIBS) -o $@

# A static program must not load its host's libraries. libbfd refers to dlopen() for linker plugins,
# and GLib to NSS for home directories, but nothing of ours gets there.
NO_DLOPEN := $(foreach name,dlopen getpwuid getpwnam_r getpwuid_r, \
	-Xlinker --wrap=$(name) -Xlinker --defsym=__wrap_$(name)=abort)
STATIC_OBJECTS := build/obj/packaging/static_libelf.o build/libxenprof.a
build/bin/xenprof-agent: $(filter-out $(NEEDS_XEN),$(call objects,obj,domu-agent/*.c domu-agent/*/*.c)) \
	$(STATIC_OBJECTS)
	@mkdir -p $(@D) build/static
	$(CC) $(LDFLAGS) -static -Wl,--eh-frame-hdr,-Map=build/static/$(@F).map $(NO_DLOPEN) $^ $(XEN_LIBS) $(LIB_LIBS) -o $@

# Workloads and probes for the lab. A "// build: FLAGS" line adds to a program's command line.
LAB_PROGRAMS := $(patsubst %.c,build/lab/%,$(notdir $(wildcard tests/programs/*/*.c)))
lab-programs: $(LAB_PROGRAMS)

vpath %.c tests/programs/workloads tests/programs/tools
build/lab/%: %.c | build/libxenprof.a
	@mkdir -p $(@D) build/obj/tests
	$(COMPILE) -MF build/obj/tests/$*.d $< $(shell sed -n 's|^// build: ||p' $<) -o $@

UNIT_TESTS := $(patsubst tests/unit/%.c,build/unit/%,$(wildcard tests/unit/*/*_test.c))
unit-tests: $(UNIT_TESTS)

build/unit/%: build/sanitized/tests/unit/%.o build/sanitized/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $^ -lcmocka $(COORDINATOR_LIBS) $(PP_LIBS) $(LIB_LIBS) -o $@

build/bench/drain: $(call objects,obj,tests/bench/drain.c tests/bench/guests.c tests/unit/support/rig.c) \
	$(filter-out %/main.o,$(COORDINATOR_OBJECTS)) build/libxenprof.a
	@mkdir -p $(@D)
	$(CC) $^ $(COORDINATOR_LIBS) $(LIB_LIBS) -o $@

build/bench/sealed: $(call objects,obj,tests/bench/sealed.c tests/unit/support/replay.c \
	tests/unit/support/snapshot.c) $(filter-out %/main.o,$(COORDINATOR_OBJECTS)) build/libxenprof.a
	@mkdir -p $(@D)
	$(CC) $^ $(COORDINATOR_LIBS) $(LIB_LIBS) -o $@

packages:
	@tests/install-packages

check: packages
	@tests/run --no-lab

test: packages
	@tests/run

test-more: packages
	@tests/install-packages tests/more/packages.txt
	@tests/run --more

demo: packages
	@tests/demo

soak: packages
	@tests/soak

bench: packages
	@tests/bench/run

SOURCES = $(shell find abi lib pp coordinator domu-agent exporter linux-driver hypervisor-patch packaging tests \
	-name '*.[ch]' 2>/dev/null)
# These compile only inside Xen, Linux and QEMU, whose builds check them.
TIDY_SOURCES = $(filter-out hypervisor-patch/% linux-driver/% tests/lab/% tests/bench/floor.c, \
	$(filter %.c,$(SOURCES)))
SCRIPTS = $(shell grep -rlE '^(.!/bin/(ba)?sh|. shellcheck shell=)' .ci tests hypervisor-patch \
	linux-driver debian packaging docs 2>/dev/null)

lint: structure $(TIDY_SOURCES:%.c=build/tidy/%.ok)
	@clang-format --dry-run --Werror $(SOURCES)
	@shellcheck -x $(SCRIPTS)

structure: $(call objects,obj,lib/*/*.c lib/*/*/*.c pp/*.c pp/*/*.c domu-agent/*.c domu-agent/*/*.c) \
	$(COORDINATOR_OBJECTS)
	@tests/structure $^

build/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -MM -MP -MT $@ -MF $@.d $<
	@tests/tidy $< $(LANGUAGE)
	@touch $@

format:
	clang-format -i $(SOURCES)

install: all
	install -D -t $(DESTDIR)$(PREFIX)/bin build/bin/xenprof build/bin/xenprof-agent
	install -D -t $(DESTDIR)$(PREFIX)/libexec/xenprof build/bin/xenprof-coordinator-*

clean:
	rm -rf build

# A directory's own rules: generated files, more programs, more to install.
include $(wildcard */rules.mk) docs/man/rules.mk
-include $(shell find build -name '*.d' -not -path 'build/lab/*' 2>/dev/null)
