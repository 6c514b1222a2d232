# SPDX-License-Identifier: GPL-3.0-or-later
# The Debian packages, installed in dom0 and in a guest of Debian's own Xen.
# Part of livepatch.sh, whose boot it shares.
# shellcheck shell=sh

# Only what the packages hold may run. The lab has their dependencies, but no record of that.
install='rm /usr/local/bin/xenprof*; mkdir -p /var/lib/dpkg/info; : >/var/lib/dpkg/status
	dpkg -i --force-depends'
# shellcheck source=tests/lab/dom0/usr/local/lib/lab.sh
(. /usr/local/lib/lab.sh && need debs && need driver-6.1)
rm /var/lib/xenprof/*
cp /lab/debs/* /lab/driver-6.1/xenprof.ko /tmp
agent=$(echo /tmp/xenprof-agent_*.deb)

lab-guest web --file "$agent" --file /tmp/xenprof.ko -- dd if=/dev/urandom of=/dev/null
check "the agent's package installs in a guest" lab-exec web "$install $agent"
check "with its unit" lab-exec web grep -x ExecStart=/usr/bin/xenprof-agent /lib/systemd/system/xenprof-agent.service
lab-exec web 'insmod /tmp/xenprof.ko; setsid /usr/bin/xenprof-agent >/dev/console 2>&1 &'

check "the packages install in dom0" sh -c "$install $agent /tmp/xenprof_*.deb"
same "and provide the command" "$(which xenprof)" /usr/bin/xenprof
check "its man page" sh -c 'zcat /usr/share/man/man1/xenprof.1.gz | grep passive'
check "and its completion" test -s /usr/share/bash-completion/completions/xenprof
refuses "with no Xen image in /boot, sampler build asks for the source" 'no Debian image' xenprof sampler build
check "the DKMS package has the driver" sh -c 'dpkg-deb -c /tmp/xenprof-dkms_*.deb | grep linux-driver/Kbuild'

cp /tmp/sampler.livepatch \
	"/var/lib/xenprof/sampler-$(xenprof --version | awk '{ print $NF }')-$(xl info build_id).livepatch"
check "record runs" xenprof record -d 5 --active-domains=web
xl pause web
rows() {
	query xenprof.data domain,layer,process,symbol "[.rows[] | select($1)] | length"
}
between "Xen's functions are named" "$(rows '.layer == "xen" and (.symbol | test("^[a-z_]+$"))')" 3 1e9
between "and the guest's process and kernel" \
	"$(rows '.domain == "web" and (.process | tostring | test("dd")) and (.symbol | test("chacha"))')" 1 1e9
same "no patch is left" "$(xen-livepatch list | grep -E 'APPLIED|CHECKED')" ''
