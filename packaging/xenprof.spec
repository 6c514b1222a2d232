# SPDX-License-Identifier: GPL-3.0-or-later
# Packs programs that are built already; see build-rpms.

# What rpm 4.11, as in CentOS 7 and XCP-ng 8, can read.
%global _binary_payload w6.gzdio
%global _binary_filedigest_algorithm 8
# The files go in as they are, and nothing tells which machine packed them.
%global __os_install_post %{nil}
%global _build_id_links none
%global _buildhost localhost

Name: xenprof
Version: %{xenprof_version}
Release: 1
Summary: System-wide profiler for Xen
License: GPL-3.0-or-later AND GPL-2.0-only AND MIT
AutoReqProv: no
Requires: xenprof-agent = %{version}-%{release}
Conflicts: oprofile

%description
Samples the hypervisor, dom0 and every guest at once, and reports where the
CPU time went. Install this in dom0, or wherever recordings are to be read.

%package agent
Summary: System-wide profiler for Xen - guest agent
License: GPL-3.0-or-later
AutoReqProv: no

%description agent
Names a domain's samples by process, binary and function for xenprof in dom0.
It needs no network, and sleeps between sessions.

%package driver-source
Summary: System-wide profiler for Xen - source of the Linux driver
License: GPL-2.0-only AND MIT
BuildArch: noarch
AutoReqProv: no

%description driver-source
The driver keeps track of the thread running on each virtual CPU, so that
xenprof-agent gives every sample to the right process. Build it with DKMS or
with make.

%install
cp -a '%{staged}/.' %{buildroot}
mkdir -p %{buildroot}/var/lib/xenprof
install -D -m 644 %{buildroot}/usr/share/xenprof/serve.conf %{buildroot}/etc/xenprof/serve.conf

# Chroots and containers may have no systemd.
%preun
if [ "$1" = 0 ]; then
	systemctl disable xenprof.service
	systemctl stop xenprof.service
fi >/dev/null 2>&1 || :

%postun
{
	systemctl daemon-reload
	[ "$1" = 0 ] || systemctl try-restart xenprof.service
} >/dev/null 2>&1 || :

%preun agent
if [ "$1" = 0 ]; then
	systemctl disable xenprof-agent.service
	systemctl stop xenprof-agent.service
fi >/dev/null 2>&1 || :

%postun agent
{
	systemctl daemon-reload
	[ "$1" = 0 ] || systemctl try-restart xenprof-agent.service
} >/dev/null 2>&1 || :

%files
/usr/bin/xenprof
/usr/bin/op*
/usr/libexec/xenprof
/usr/lib/systemd/system/xenprof.service
%dir /etc/xenprof
%config(noreplace) /etc/xenprof/serve.conf
/usr/share/xenprof
/usr/share/bash-completion/completions/*
%doc /usr/share/man/man1/*
%doc /usr/share/doc/xenprof
%dir /var/lib/xenprof

%files agent
/usr/bin/xenprof-agent
/usr/lib/systemd/system/xenprof-agent.service
%doc /usr/share/man/man8/*
%license /usr/share/doc/xenprof-agent

%files driver-source
/usr/src/xenprof-%{version}
