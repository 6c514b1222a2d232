#!/bin/sh
# `make install` from a clone of the last commit, used once the clone is gone.
. tests/cli/common

if ! git clone -q "file://$root" clone 2>/dev/null; then
	skip "make install from a clone" "this is no git checkout"
	finish
fi
example_recording xenprof.data plain
check "a clone builds and installs" env -u MAKEFLAGS make -s -C clone -j"$(nproc)" install CFLAGS=-O1 PREFIX="$PWD/prefix"
rm -rf clone
PATH=$PWD/prefix/bin:/usr/bin:/bin

prints "report runs" chacha_permute xenprof report
same "with no Xen library" "$(ldd prefix/bin/xenprof | grep -c libxen)" 0
same "nor libcurl" "$(ldd prefix/bin/xenprof | grep -c libcurl)" 0
check "which the exporter has" prefix/libexec/xenprof/xenprof-exporter --help
prints "the page has its library inside" d3js.org xenprof export --format=html
prints "the coordinator is found" passive-domains xenprof record --help
prints "and OProfile's names" chacha_permute sh -c 'mkdir samples && cp xenprof.data samples/current.xenprof &&
	opreport -l --session-dir=.'
check "the agent is static" sh -c '! ldd prefix/bin/xenprof-agent'
check "the sampler's sources are there for sampler build" test -x prefix/share/xenprof/hypervisor-patch/livepatch/build
finish
