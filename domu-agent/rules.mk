# SPDX-License-Identifier: GPL-3.0-or-later
# The agent's systemd unit, and what its tests need.
.PHONY: install-agent-unit
install: install-agent-unit
install-agent-unit:
	install -d $(DESTDIR)$(PREFIX)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|' domu-agent/xenprof-agent.service.in \
		>$(DESTDIR)$(PREFIX)/lib/systemd/system/xenprof-agent.service

# A stripped program and its debug file, for the agent's tests.
lab-programs: build/lab/twin-stripped
build/lab/twin-stripped: build/lab/twin-a
	objcopy --only-keep-debug $< $@.debug
	chmod -x $@.debug
	objcopy --strip-all --add-gnu-debuglink=$@.debug $< $@
