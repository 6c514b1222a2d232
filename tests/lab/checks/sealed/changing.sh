# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need 'payload guest-5.10 guest-6.12'
# Code that comes and goes in sealed guests, with each kind of tree of mappings.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /share || exit

lab-guest old --type pv --kernel 5.10 &
lab-guest new --type pvh --kernel 6.12 --kernel-args pti=on
install_payload
wait

loads='
	for copy in a b; do cp /usr/lib/x86_64-linux-gnu/libm.so.6 /tmp/lib$copy.so; done
	timeout 2 changing-code swap /tmp/liba.so /tmp/libb.so
	timeout 1.5 changing-code jit
	cp "$(which planted)" /tmp/doomed
	/tmp/doomed chain 1 &
	until pidof chain; do sleep 0.05; done
	rm /tmp/doomed
	wait
	mkdir -p /tmp/v1 && mount -t cgroup -o pids none /tmp/v1 && mkdir -p /tmp/v1/docker/abc
	echo 0 >/tmp/v1/docker/abc/cgroup.procs
	timeout 2 sh -c "while :; do twin-a 1e6; done"'
file=changing.xp
check "a session starts" xenprof start -o $file
for domain in old new; do
	lab-exec $domain "$loads" >/dev/null
done
check "and stops" xenprof stop

for domain in old new; do
	select_rows image,symbol --layer=user --process=changing-code
	between "$domain: samples of erfc in the library that it is called in" "$(samples '.image == "/tmp/liba.so" and (.symbol | test("^erfc"))')" 10 1e9
	between "$domain: and of gamma in the one that takes its place" "$(samples '.image == "/tmp/libb.so" and (.symbol | test("gamma"))')" 10 1e9
	same "$domain: neither has the other's" "$(samples '.image == "/tmp/libb.so" and (.symbol | test("^erfc")) or
		.image == "/tmp/liba.so" and (.symbol | test("gamma"))')" 0
	between "$domain: samples named by a perf map" "$(samples '.symbol | test("^generated_[0-9]+$")')" 100 1e9
	select_stacks --process=changing-code
	between "$domain: percent of stacks in those libraries that reach main" "$(stack_percent ';main;' 'erfc|gamma')" 95 100

	select_rows image,symbol --layer=user --process=chain
	between "$domain: percent of a deleted program's samples that are named" \
		"$(percent '(.image | startswith("/tmp/doomed")) and .symbol == "link_30"' true)" 90 100

	select_rows cgroup,end --layer=xen,kernel,user --process=twin-a
	between "$domain: samples of short-lived programs" "$(samples true)" 100 1e9
	between "$domain: percent with their cgroup of version 1" "$(percent '.cgroup == "/docker/abc"' true)" 99 100
	between "$domain: percent with whole stacks" "$(percent '.end == "complete"' true)" 85 100
done
finish
