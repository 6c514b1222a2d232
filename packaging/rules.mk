# SPDX-License-Identifier: GPL-3.0-or-later
# `make dist`: the usual objects linked statically, as a tarball, RPMs and debs in build/dist.

# A coordinator for each. A series stands for Debian's libxenctrl; a directory holds any other.
DIST_XEN ?= 4.17 4.20

STAGE := build/static/root
TARBALL := build/dist/xenprof-$(VERSION)-x86_64.tar.gz

.PHONY: dist install-manual always
dist: $(TARBALL) build/static/rpms.ok build/static/debs.ok

# The map tells which libraries are inside.
LINK_STATIC = $(CC) $(LDFLAGS) -static-pie -Wl,-z,now,--gc-sections,-Map=$@.map $(NO_DLOPEN)

build/static/xenprof: $(PP_OBJECTS) $(STATIC_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_STATIC) $^ $(PP_LIBS) $(LIB_LIBS) -lpcre2-8 -o $@

# See static_network.c.
build/static/unused.lds: packaging/rules.mk
	@mkdir -p $(@D)
	nm -u --quiet $(foreach name,curl microhttpd,$(shell $(CC) -print-file-name=lib$(name).a)) | sort -u | \
		sed -nE 's/^ *U ((ber|gnutls|gss|GSS|idn2|ldap|libssh2|nghttp2|psl|RTMP)_.*|Brotli.*)/PROVIDE(\1 = abort);/p' >$@

build/static/xenprof-exporter: $(EXPORTER_OBJECTS) build/obj/packaging/static_network.o $(STATIC_OBJECTS) \
	build/static/unused.lds
	$(LINK_STATIC) -Xlinker --wrap=gethostbyname -Xlinker --defsym=__wrap_gethostbyname=abort \
		$^ $(EXPORTER_LIBS) -lssl -lcrypto $(PP_LIBS) $(LIB_LIBS) -lpcre2-8 -o $@

# XEN_OBJECTS are libxenctrl and libxenstore. Xen's other libraries are stable, and this machine's.
build/static/xenprof-coordinator-$(XEN_SERIES): $(COORDINATOR_OBJECTS) $(STATIC_OBJECTS) $(XEN_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_STATIC) $^ -lxendevicemodel $(COORDINATOR_LIBS) $(LIB_LIBS) -lpcre2-8 -o $@

build/static/xenprof-coordinator-linux: $(LINUX_OBJECTS) $(STATIC_OBJECTS)
	@mkdir -p $(@D)
	$(LINK_STATIC) $^ -lpfm -lglib-2.0 $(LIB_LIBS) -lpcre2-8 -o $@

# Their checksums. The file changes only when they do.
build/static/coordinators: all always
	@MAKE='$(MAKE)' packaging/build-coordinators $@ $(DIST_XEN)

install: install-manual
install-manual:
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/xenprof README.md CHANGELOG.md
	find docs -name '*.md' -o -name '*.png' | \
		xargs -I % install -D -m 644 % $(DESTDIR)$(PREFIX)/share/doc/xenprof/%
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/xenprof-agent COPYING

build/static/root.ok: build/static/xenprof build/bin/xenprof-agent build/static/coordinators \
	build/static/xenprof-coordinator-linux build/static/xenprof-exporter exporter/serve.conf \
	Makefile README.md CHANGELOG.md $(wildcard */*.service.in) \
	$(shell find abi docs hypervisor-patch linux-driver packaging)
	rm -rf $(STAGE) build/dist
	umask 022 && $(MAKE) -s install install-dkms DESTDIR=$(STAGE) PREFIX=/usr
	chmod -R u=rwX,go=rX $(STAGE)
	packaging/add-static-programs $(STAGE)/usr
	mkdir build/dist
	@touch $@

# It works wherever it is unpacked, but the units have to name one place.
$(TARBALL): build/static/root.ok
	rm -rf build/static/tar && mkdir -p build/static/tar $(@D)
	cp -al $(STAGE)/usr build/static/tar/xenprof-$(VERSION)
	sed -i 's|/usr/bin/|/usr/local/bin/|' build/static/tar/*/lib/systemd/system/*.service
	tar -czf $@ --owner=root:0 --group=root:0 --sort=name -C build/static/tar xenprof-$(VERSION)

build/static/rpms.ok: build/static/root.ok
	packaging/build-rpms $(STAGE) $(VERSION) build/dist
	@touch $@

build/static/debs.ok: build/static/root.ok $(shell find debian -maxdepth 1 -type f)
	rm -rf build/static/deb && mkdir -p build/static/deb/source
	cp -R debian build/static/deb/source
	cd build/static/deb/source && env -u MAKEFLAGS PREBUILT=../../root DEB_BUILD_OPTIONS=nostrip \
		debian/rules binary >../log 2>&1 || { tail ../log; false; }
	mv build/static/deb/*.deb build/dist
	@touch $@
