# shellcheck shell=sh
# lab-more: --xen stock --need 'payload hvm' --xen-args 'sched=credit dom0_max_vcpus=1'
# Each finding, with a host that raises it and one that does not. waits/off-cpu.sh has the slow disks.
# shellcheck source=tests/lab/checks/lib.sh disable=SC2317
. /checks/lib.sh
cd /share || exit

xenprof sampler load "$(lab-image xen livepatch)"
lab-guest web &
lab-guest batch --type pvh &
lab-guest mail --type hvm &
wait
xl vcpu-pin 0 all 0
for guest in web batch mail; do xl vcpu-pin $guest all 1; done
hog='while :; do :; done'

# scene NAME: records it. The first look into each guest is dear under emulation, and is left out.
began=$(date +%s)
xenprof start -q -F 99 -o findings.xp
sleep 8
scene() {
	from=$(($(date +%s) - began + 2))
	sleep 6.5
	echo "$1 $from-$((from + 2))" >>scenes
}

: >scenes
keep_busy batch "$hog"
scene healthy
keep_busy web "$hog"
scene neighbours
sh -c "$hog" &
scene full
kill $!
keep_busy web
xl sched-credit -d batch -c 25
xl sched-credit -d web -c 25
scene cap
xl sched-credit -d batch -c 0
xl sched-credit -d web -c 0
keep_busy batch
keep_busy web 'wasted-time clock'
scene clock
keep_busy web 'wasted-time coarse'
scene coarse
keep_busy web 'wasted-time spin'
scene spin
keep_busy web "$fork_loop"
scene forks
keep_busy web
keep_busy mail 'off-cpu port 0x64' # QEMU's keyboard
scene port
keep_busy mail
xenprof stop 2>/dev/null

# findings SCENE FILTER
findings() {
	json_report findings.xp ".findings | $2" --time="$(awk -v scene="$1" '$1 == scene { print $2 }' scenes)"
}

# raises SCENE KIND PATTERN
raises() {
	findings "$1" ".[] | select(.kind == \"$2\") | .text" >texts
	check "$1: $(head -n 1 texts)" grep -E "$3" texts
	# The report ran outside the emulator, on a copy.
	command=$(findings "$1" "first(.[] | select(.kind == \"$2\")).command | sub(\"calls/[0-9]+.in\"; \"findings.xp\")")
	check "and its command works" sh -ec "${command:-false}"
}

# lacks SCENE KIND...
lacks() {
	lacks_scene=$1
	shift
	same "$lacks_scene: no $*" "$(findings "$lacks_scene" '.[].kind, "end"' | grep -xE "$(echo "$* end" | tr ' ' '|')")" end
}

same "a busy guest with a CPU of its own is healthy" "$(findings healthy tojson)" '[]'
raises neighbours waiting '^web waited for a CPU for [45].% .* (9.|100)% of that behind batch on CPU 1'
lacks neighbours cap host-full dom0-busy backend
raises full host-full 'no CPU to spare'
raises full dom0-busy "^Domain-0's vCPUs are (9.|100)% busy"
lacks full backend
raises cap cap '^batch is held by its cap, for [678].%'
same "but not the idle guest that has one too" "$(findings cap '[.[].domain] | unique | join(" ")')" batch
lacks cap waiting
raises clock clock '^wasted-time in web spends ([5-9].|100)% of its time reading the clock through Xen'
lacks coarse clock spinning xen qemu
raises spin spinning '^web spends (9.|100)%'
raises forks xen '^web spends .* in Xen'
raises port qemu '^mail waited for QEMU'
raises port backend "% of Domain-0's time is for mail"
lacks port io
finish
