# SPDX-License-Identifier: GPL-3.0-or-later
# What the exports are generated from, and OProfile's names for the program.

D3 ?= /usr/share/nodejs/d3/dist/d3.min.js
D3_LICENCE ?= /usr/share/doc/node-d3/copyright
LANGUAGE += -isystem build/generated
PP_LIBS += -lncursesw -ltinfo -lprotobuf-c -l:libopcodes.a

# Each "@include FILE" line of the page gives way to that file.
build/generated/page.html: $(wildcard pp/html/page/*) $(D3) $(D3_LICENCE)
	@mkdir -p $(@D)
	awk -v D3=$(D3) -v D3_LICENCE=$(D3_LICENCE) '$$1 != "@include" { print; next } \
		{ file = $$2 == "D3" ? D3 : $$2 == "D3_LICENCE" ? D3_LICENCE : $$2; \
		  while ((getline line <file) > 0) print line }' pp/html/page/page.html >$@

build/generated/head.html: build/generated/page.html
	sed '/^@data$$/,$$d' $< >$@

build/generated/tail.html: build/generated/page.html
	sed '1,/^@data$$/d' $< >$@

build/generated/%.pb-c.c build/generated/%.pb-c.h: lib/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=lib/export --c_out=build/generated $<

$(foreach tree,obj sanitized fuzz,build/$(tree)/pp/html/page.o): build/generated/head.html \
	build/generated/tail.html
$(foreach tree,obj sanitized fuzz,build/$(tree)/lib/export/pprof.o) build/tidy/lib/export/pprof.ok \
	build/sanitized/tests/unit/pp/export_test.o build/tidy/tests/unit/pp/export_test.ok: \
	build/generated/pprof.pb-c.h
$(foreach tree,obj sanitized fuzz,build/$(tree)/lib/export/perfetto/trace.o) \
	build/tidy/lib/export/perfetto/trace.ok: build/generated/perfetto.pb-c.h
PROTOS := $(patsubst lib/export/%.proto,build/generated/%.pb-c.o,$(wildcard lib/export/*.proto))
build/libxenprof.a: $(PROTOS:%=build/obj/%)
build/sanitized/all.a: $(PROTOS:%=build/sanitized/%)

OPROFILE_FRONTS := opreport opannotate oparchive opgprof operf opcontrol ophelp
all: $(OPROFILE_FRONTS:%=build/bin/%)
install: install-fronts
.PHONY: install-fronts

$(OPROFILE_FRONTS:%=build/bin/%): | build/bin/xenprof
	ln -sf xenprof $@

install-fronts:
	install -d $(DESTDIR)$(PREFIX)/bin
	for front in $(OPROFILE_FRONTS); do ln -sf xenprof $(DESTDIR)$(PREFIX)/bin/$$front; done
