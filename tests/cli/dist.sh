#!/bin/sh
# What `make dist` gives: the tarball's programs, as on Linux 4.19, and the RPMs' whole life.
# shellcheck disable=SC2317 # check calls the functions
. tests/cli/common

check "make dist" env -u MAKEFLAGS make -s -C "$root" dist
dist=$root/build/dist
version=$(xenprof --version | cut -d ' ' -f 2)
prefix=$PWD/xenprof-$version
tar -xf "$dist/xenprof-$version-x86_64.tar.gz"

same "the tarball has three coordinators and the exporter" "$(cd "$prefix/libexec/xenprof" && echo *)" \
	"xenprof-coordinator-4.17 xenprof-coordinator-4.20 xenprof-coordinator-linux xenprof-exporter"
same "and its six programs are static" \
	"$(readelf -l -d "$prefix"/bin/xenprof* "$prefix"/libexec/xenprof/* | grep -oE '^File|INTERP|NEEDED' | xargs)" \
	"File File File File File File"
prints "the coordinator is found wherever it is unpacked" passive-domains "$prefix/bin/xenprof" record --help
bundled=$prefix/share/doc/xenprof-agent/bundled
for library in glibc binutils libpfm4 curl openssl xen node-d3; do
	check "the version and licence of $library come with it" grep -q "^$library (= " "$bundled/SOURCES"
	check "in full" test -s "$bundled/$library" -a -s "$bundled/common-licenses/LGPL-2.1"
done

# unchanged PROGRAM ARG...: the tarball's, with no call newer than Linux 4.19, does as build/bin's.
unchanged() {
	program=$1
	shift
	"$program" "$@" >expected && test -s expected &&
		as-linux-4.19 "$prefix/bin/$program" "$@" >got && cmp expected got
}

planted=$(command -v planted)
build_id=$(readelf -n "$planted" | awk '/Build ID/ { print $3 }')
example_recording xenprof.data plain 4 /srv/planted "$build_id" "$(nm "$planted" | awk '$3 == "main" { print $1 }')"
example_recording hostile hostile
mkdir -p samples "server/buildid/$build_id"
cp xenprof.data samples/current.xenprof
cp "$planted" "server/buildid/$build_id/debuginfo"
export DEBUGINFOD_URLS="file://$PWD/server" DEBUGINFOD_CACHE_PATH="$PWD/cache"
while read -r command; do
	# shellcheck disable=SC2086 # words
	check "as on Linux 4.19: $command" unchanged $command
done <<EOF
xenprof report
xenprof report hostile --by=domain,process,symbol
xenprof report --by=symbol,line --image=planted --debuginfod
xenprof annotate main --binaries=$planted
xenprof diff xenprof.data hostile
xenprof export --format=html -o -
xenprof export --format=pprof -o -
opreport -l --session-dir=.
EOF
prints "--debuginfod finds names with no library to load" ' main$' \
	"$prefix/bin/xenprof" report --by=symbol --image=planted --debuginfod

terminal new-session -d -x 160 -y 20 "as-linux-4.19 $prefix/bin/xenprof top xenprof.data; sleep 20"
shows "as on Linux 4.19: top" '^ +92\.0 +25\.0 .* web$'
terminal kill-server

if [ "$(id -u)" = 0 ]; then
	file=agent.xp
	check "as on Linux 4.19: the agent" env PATH="$prefix/bin:$PATH" \
		as-linux-4.19 ask-agent $file no-driver stacks planted spawn 1
	select_rows process,symbol --layer=user
	named "names short-lived programs" '.process == "twin-b" and .symbol == "twin_b_work"'
else
	skip "the agent as on Linux 4.19" "perf events for all CPUs need root"
fi

same "the RPMs need only what rpm 4.11 has" \
	"$(rpm -qp --dbpath "$PWD/db" --requires "$dist"/*.rpm | sed 's/ .*//' | LC_ALL=C sort -u | xargs)" \
	"/bin/sh rpmlib(CompressedFileNames) rpmlib(FileDigests) rpmlib(PayloadFilesHavePrefix) xenprof-agent"

# Into ./host. The packages' scripts find no program but a systemctl that takes notes.
host_rpm() {
	action=$1
	shift
	[ "$action" != -U ] || set -- --badreloc --relocate "/=$PWD/host" "$@"
	rpm --dbpath "$PWD/db" --define "_install_script_path $PWD/mock" --noplugins "$action" "$@"
}

# What systemctl was asked since the last call.
notes() {
	paste -s -d , notes && : >notes
}

mkdir host mock older
printf '#!/bin/sh\necho "$*" >>%s/notes\n' "$PWD" >mock/systemctl
chmod +x mock/systemctl
printf '%s\n' 'Name: shell' 'Version: 1' 'Release: 1' 'Summary: -' 'License: -' 'Provides: /bin/sh' \
	%description %files >shell.spec
rpmbuild -bb --quiet --define "_topdir $PWD/shell" --define "_dbpath $PWD/db" shell.spec
host_rpm -i shell/RPMS/*/*.rpm 2>/dev/null

# An older release, with a coordinator that the new one lacks.
cp -a --attributes-only "$root/build/static/root" staged
mv staged/usr/src/xenprof-* staged/usr/src/xenprof-0.0.1
touch staged/usr/libexec/xenprof/xenprof-coordinator-4.16
"$root/packaging/build-rpms" staged 0.0.1 older

check "xenprof's RPM wants the agent's" test -n "$(host_rpm -U older/xenprof-0*.rpm 2>&1 | grep 'xenprof-agent.* needed')"
check "an older release installs" host_rpm -U older/*.rpm
check "the RPMs upgrade it" host_rpm -U "$dist"/*.rpm
same "and restart a running service and agent" "$(notes)" \
	"daemon-reload,try-restart xenprof.service,daemon-reload,try-restart xenprof-agent.service"
check "the service's settings are in place" cmp host/etc/xenprof/serve.conf "$root/exporter/serve.conf"
same "rpm finds each file as it should be" "$(host_rpm -V --nouser --nogroup -a 2>&1)" ''
same "which is as in the tarball, but for the units' paths" \
	"$(diff -r "$prefix" host/usr | grep -v '^diff\|^[0-9-]' | xargs)" \
	"< ExecStart=/usr/local/bin/xenprof-agent > ExecStart=/usr/bin/xenprof-agent \
< ExecStart=/usr/local/bin/xenprof serve > ExecStart=/usr/bin/xenprof serve"
check "the RPMs erase" host_rpm -e xenprof xenprof-agent xenprof-driver-source
same "and stop both" "$(notes)" "disable xenprof.service,stop xenprof.service,daemon-reload,\
disable xenprof-agent.service,stop xenprof-agent.service,daemon-reload"
same "and leave nothing" "$(find host ! -type d -o -name '*xenprof*')" ''

refuses "a series that Debian lacks is refused" 'nor a series that Debian has' \
	env -u MAKEFLAGS make -s -C "$root" dist DIST_XEN=4.1
finish
