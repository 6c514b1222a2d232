# SPDX-License-Identifier: GPL-3.0-or-later
# Builds and installs the man pages and the bash completion.

# $(call install_page,PROGRAM,SECTION,SOURCE)
install_page = docs/man/fill $(1) <docs/man/$(3) >build/$(1).scd && \
	scdoc <build/$(1).scd >$(DESTDIR)$(PREFIX)/share/man/man$(2)/$(1).$(2)

.PHONY: install-docs
install: install-docs
install-docs: all
	install -d $(DESTDIR)$(PREFIX)/share/man/man1 $(DESTDIR)$(PREFIX)/share/man/man8
	$(call install_page,xenprof,1,xenprof.scd)
	$(call install_page,xenprof-agent,8,xenprof-agent.scd)
	install -D -m 644 docs/man/xenprof.bash \
		$(DESTDIR)$(PREFIX)/share/bash-completion/completions/xenprof
	for front in $$(cd build/bin && echo op*); do \
		$(call install_page,$$front,1,oprofile-front.scd) || exit; \
		ln -sf xenprof $(DESTDIR)$(PREFIX)/share/bash-completion/completions/$$front; \
	done
