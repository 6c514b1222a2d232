#!/bin/sh
# The session of `serve` keeps its memory flat while 10,000 guests come and go, on the fake host.
. tests/lab/checks/lib.sh

output=$(LIFETIMES=10000 build/unit/coordinator/domains_test 2>&1)
same "memory is flat over 10,000 lifetimes, with agents and without" "$?" 0
same "and there were so many" "$(echo "$output" | grep -c 'after 10000 more')" 2
echo "$output" | sed -n 's/.* bytes after .*/# &/p'
finish
