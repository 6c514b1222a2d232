# SPDX-License-Identifier: GPL-3.0-or-later
# The agent's systemd unit.
.PHONY: install-agent-unit
install: install-agent-unit
install-agent-unit:
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|' domu-agent/xenprof-agent.service.in \
		>$(DESTDIR)$(PREFIX)/lib/systemd/system/xenprof-agent.service
