# SPDX-License-Identifier: GPL-3.0-or-later
# xenprof-exporter, which alone links the network's libraries; and the files of the service.

PUSH_MESSAGES := otlp pyroscope
EXPORTER_SOURCES := exporter/*.c exporter/*/*.c
EXPORTER_OBJECTS := $(call objects,obj,$(EXPORTER_SOURCES)) $(PUSH_MESSAGES:%=build/obj/build/generated/%.pb-c.o)
EXPORTER_LIBS := -lcurl -lmicrohttpd

all: build/bin/xenprof-exporter
build/bin/xenprof-exporter: $(EXPORTER_OBJECTS) build/libxenprof.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $^ $(EXPORTER_LIBS) $(PP_LIBS) $(LIB_LIBS) -o $@

build/generated/%.pb-c.c build/generated/%.pb-c.h: exporter/push/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=exporter/push --c_out=build/generated $<

$(foreach user,otlp otlp_dictionary pyroscope,build/obj/exporter/push/$(user).o \
	build/sanitized/exporter/push/$(user).o build/tidy/exporter/push/$(user).ok): \
	$(PUSH_MESSAGES:%=build/generated/%.pb-c.h)
build/sanitized/all.a: $(call objects,sanitized,exporter/metrics/counters.c exporter/metrics/figures.c exporter/names.c \
	exporter/recordings.c)
structure: $(call objects,obj,$(EXPORTER_SOURCES))

.PHONY: install-service
install: install-service
install-service: build/bin/xenprof-exporter
	install -D -t $(DESTDIR)$(PREFIX)/libexec/xenprof $<
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/xenprof exporter/serve.conf
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|' exporter/xenprof.service.in \
		>$(DESTDIR)$(PREFIX)/lib/systemd/system/xenprof.service
