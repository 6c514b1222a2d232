# shellcheck shell=sh
# lab-more:
# A perf map that is written at exit reaches dom0's recording, and names only its own domain's code.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh

lab-guest web --agent --type pvh
await_agent web

keeps='-XX:+PreserveFramePointer -XX:-MethodFlushing'
file=/tmp/late.xp
xenprof start -q -F 997 -o $file --active-domains=web
# shellcheck disable=SC2086 # a list
exit-map in_dom0 $keeps >/dev/null &
lab-exec web "exit-map in_web $keeps" >/dev/null
wait
check "the session stops" xenprof stop

for domain in Domain-0 web; do
	select_stacks --process=exit-map --layer=user
	[ $domain = web ] && name=in_web || name=in_dom0
	between "$domain: its code has its name and callers, in percent" \
		"$(stack_percent ";_start;.*;main;$name " 'main;in_|[[]anon[]]')" 99 100
done
finish
