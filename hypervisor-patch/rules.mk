# SPDX-License-Identifier: GPL-2.0-only
# Installs the sampler's sources, from which "xenprof sampler build" makes a live patch.
.PHONY: install-sampler
install: install-sampler
install-sampler:
	install -d $(DESTDIR)$(PREFIX)/share/xenprof
	cp -R abi hypervisor-patch $(DESTDIR)$(PREFIX)/share/xenprof
	cd $(DESTDIR)$(PREFIX)/share/xenprof/hypervisor-patch && rm -f rules.mk .clang-format
