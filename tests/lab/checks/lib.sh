# shellcheck shell=sh
# What check scripts share, in the lab's dom0 and in tests/cli. They print TAP for tests/run.

failures=0 file='' domain=''

# check NAME COMMAND...: passes if COMMAND does. Its output is shown on failure.
check() {
	check_name=$1
	shift
	if check_output=$("$@" 2>&1); then
		echo "ok - $check_name"
	else
		echo "not ok - $check_name"
		echo "$check_output" | head -n 40 | sed 's/^/#   /'
		failures=$((failures + 1))
	fi
}

skip() {
	echo "skip - $1: $2"
}

# between NAME VALUE LOW HIGH: passes if VALUE is a number in that range, and shows it.
between() {
	check "$1 ($2)" awk -v value="$2" -v low="$3" -v high="$4" \
		'BEGIN { exit !(value ~ /^-?[0-9.e+-]+$/ && value + 0 >= low && value + 0 <= high) }'
}

# same NAME VALUE EXPECTED
same() {
	check "$1" is_same "$2" "$3"
}

is_same() {
	[ "$1" = "$2" ] || { echo "got '$1', expected '$2'" && false; }
}

# refuses NAME PATTERN COMMAND...: passes if COMMAND fails with PATTERN and a remedy.
refuses() {
	refusal_name=$1
	shift
	check "$refusal_name" is_refused "$@"
}

is_refused() {
	refusal_pattern=$1
	shift
	refusal=$("$@" 2>&1) && { echo "succeeded: $refusal" && return 1; }
	echo "$refusal"
	echo "$refusal" | grep -qE -e "$refusal_pattern" && echo "$refusal" | grep -q 'remedy: '
}

# natively COMMAND...: in the lab, run it through lab-native, as the emulator is ten times as slow.
# Not if an option names a file, or if a check has installed another xenprof.
natively() {
	case " $* " in
	" xenprof "*" --"*/*) ;;
	*)
		# shellcheck disable=SC3013 # dash and busybox have it
		if [ "$(command -v xenprof)" -ef /usr/local/lib/lab-xenprof ]; then
			set -- lab-native "$@"
		fi
		;;
	esac
	"$@"
}

# json_report FILE FILTER [OPTION...]: a jq filter over the report's JSON.
json_report() {
	json_file=$1 json_filter=$2
	shift 2
	natively xenprof report "$json_file" --format=json "$@" | natively jq -r "$json_filter"
}

# query FILE KEYS FILTER
query() {
	json_report "$1" "$3" --by="$2"
}

# select_rows KEYS [FILTER...]: keep the rows of $file, or of $domain in it, for the calls below.
select_rows() {
	rows_keys=$1
	shift
	rows=$(json_report "$file" '.rows | tojson' ${domain:+"--domain=$domain"} --by="$rows_keys" "$@")
}

# samples CONDITION: how many of the selected rows' samples meet a jq condition.
samples() {
	echo "$rows" | natively jq "map(select($1).samples) | add // 0"
}

# percent CONDITION AMONG: the share of the samples that meet AMONG which meet CONDITION too.
percent() {
	echo "$rows" | natively jq "map(select($2)) | (map(.samples) | add) as \$all |
		(map(select($1).samples) | add // 0) * 100 / \$all"
}

# named NAME CONDITION
named() {
	between "${domain:+$domain: }$1" "$(samples "$2")" 3 1e9
}

# shares_hold NAME: $file, of the workload shares, has 50:30:20 of all its samples.
shares_hold() {
	select_rows symbol
	for share in fifty=50 thirty=30 twenty=20; do
		between "$1: ${share%=*}" "$(percent ".symbol == \"${share%=*}\"" true)" \
			$((${share#*=} - 2)) $((${share#*=} + 2))
	done
}

# select_rows, for folded stacks.
select_stacks() {
	stacks=$file.folded
	natively xenprof export "$file" --format=folded ${domain:+"--domain=$domain"} "$@" >"$stacks"
}

# stack_percent PATTERN AMONG: the share of the stacks that match AMONG which match PATTERN too.
stack_percent() {
	awk -v pattern="$1" -v among="$2" '$0 ~ among { all += $NF; if ($0 ~ pattern) some += $NF }
		END { if (all) printf "%.1f\n", 100 * some / all }' "$stacks"
}

# await SECONDS COMMAND...: waits until COMMAND succeeds.
await() {
	await_end=$(($(date +%s) + $1))
	shift
	until "$@" >/dev/null 2>&1; do
		[ "$(date +%s)" -lt "$await_end" ] || return 1
		sleep 0.2
	done
}

# tmux, on a server of the script's own, configured by ./tmux.conf.
terminal() {
	touch tmux.conf
	LANG=C.UTF-8 tmux -S "${socket:-/tmp/tmux.socket}" -f tmux.conf "$@"
}

screen_has() {
	terminal capture-pane -p >screen && grep -E -e "$1" screen
}

# shows NAME PATTERN [KEY...]: after these keys, a line of the terminal comes to match.
shows() {
	shows_name=$1 shows_pattern=$2
	shift 2
	[ $# = 0 ] || terminal send-keys "$@"
	await 60 screen_has "$shows_pattern"
	# shellcheck disable=SC2016 # for that shell
	check "$shows_name" sh -c 'cat screen; grep -qE -e "$0" screen' "$shows_pattern"
}

# Ends a script. Without this line tests/run counts it as cut short.
finish() {
	echo "# finished"
	[ "$failures" = 0 ]
	exit
}

# The rest is for the lab's dom0.

# await_agent DOMAIN...
await_agent() {
	for guest; do
		await 30 xenstore-exists "/local/domain/$(xl domid "$guest")/data/xenprof/agent"
	done
}

# stop_agent GUEST: returns once it has gone, so that another may start.
stop_agent() {
	lab-exec "$1" 'killall xenprof-agent; while pidof xenprof-agent >/dev/null; do sleep 0.1; done'
}

# keep_busy GUEST [COMMAND-LINE]: replaces what the last call left running in the guest.
keep_busy() {
	# shellcheck disable=SC2016 # for the guest's shell
	lab-exec "$1" sh -c '[ ! -f /tmp/load ] || kill -9 "-$(cat /tmp/load)"; rm -f /tmp/load
		[ -z "$0" ] || { setsid sh -c "$0" >/tmp/load.log 2>&1 </dev/null & echo $! >/tmp/load; }' "${2-}"
}

# load GUEST COMMAND-LINE: keep_busy, leaving the guest paused. With more busy vCPUs than CPUs, an
# emulated Xen does little but switch between them, so loads run only in while_running.
load() {
	xl unpause "$1" 2>/dev/null
	keep_busy "$@"
	xl pause "$1"
}

# while_running GUESTS COMMAND...
while_running() {
	running_guests=$1
	shift
	echo "$running_guests" | xargs -n 1 xl unpause
	"$@"
	running_status=$?
	echo "$running_guests" | xargs -n 1 xl pause
	return $running_status
}

# prepare_kexec GUEST: hand it a kernel, through the disk that `lab-guest --disk` gave it.
prepare_kexec() {
	tar -ch -C /lab/guest-6.1 vmlinuz initramfs | dd of="/run/lab/guests/$1/disk" bs=1M conv=notrunc 2>/dev/null
	lab-exec "$1" tar -x -C /run -f /dev/xvdb
}

# kexec_guest GUEST COMMAND: in a second it replaces its kernel by that one, and runs only COMMAND.
kexec_guest() {
	lab-exec "$1" "(sleep 1; kexec-now /run/vmlinuz /run/initramfs '$(cat /lab/kernel-args) \
		rdinit=/bin/sh -- -c \"mount -t devtmpfs none /dev; $2\"') >/dev/console 2>&1 &"
}

# shellcheck disable=SC2034 # for the scripts that source this
{
	urandom_loop='dd if=/dev/urandom of=/dev/null bs=1M'
	fork_loop='while :; do (:); done'
}

# value FILE FILTER: a jq filter over the report's totals and domains.
value() {
	query "$1" domain,layer "$2"
}

# hottest FILE DOMAIN [OPTION]: the domain's top kernel function.
hottest() {
	json_report "$1" '.rows[0].symbol' --by=symbol --domain="$2" --layer=kernel ${3+"$3"}
}

# is_whole FILE: it ended cleanly, and every sample taken is either in it or counted as lost.
is_whole() {
	value "$1" '"\(.complete and .kept > 0 and .kept + .lost == .taken): \(.kept) + \(.lost) of \(.taken)"' | grep true
}

# How many NMIs each CPU has taken, one to a line.
nmis_by_cpu() {
	xl dmesg -c >/dev/null && xl debug-keys n && xl dmesg | awk '$2 ~ /^[0-9]+$/ { print $3 }'
}

nmis() {
	nmis_by_cpu | awk '{ n += $1 } END { print n }'
}

# Outside a session, every CPU takes an NMI. The watchdog counts cycles, so each is kept busy.
watchdog_is_alive() {
	nmis_by_cpu >/tmp/nmis
	for watchdog_cpu in $(seq 0 $(($(xl info nr_cpus) - 1))); do
		xl vcpu-pin 0 0 "$watchdog_cpu"
		taskset 1 timeout 2 sh -c 'while :; do :; done' 2>/dev/null
	done
	xl vcpu-pin 0 0 all
	nmis_by_cpu | paste /tmp/nmis - | awk '{ print "CPU " NR - 1 ": " $2 - $1 } $2 <= $1 { dead = 1 }
		END { exit dead || !NR }'
}

# install_payload [FILE]: put the sampler's live patch where a session looks for it.
# shellcheck disable=SC2120 # an option
install_payload() {
	mkdir -p /var/lib/xenprof
	cp "${1:-$(lab-image xen livepatch)}" \
		"/var/lib/xenprof/sampler-$(xenprof --version | awk '{ print $NF }')-$(xl info build_id).livepatch"
}

# The live patches that Xen holds.
patches() {
	xen-livepatch list | awk '/APPLIED|CHECKED/ { print $1 }' | xargs
}

# apply_probe [ACTION]: apply tests/lab/probe.c, as a vendor's patch would be.
# shellcheck disable=SC2120 # an option
apply_probe() {
	xen-livepatch upload probe /lab/probe/sampler.livepatch
	for _ in 1 2 3 4 5; do
		xen-livepatch "${1:-apply}" probe && return
	done
	xen-livepatch unload probe
	false
}

# probe_figure CPU COLUMN: 3 for the CPU's flushes, 4 for its longest stall, since the last call.
probe_figure() {
	xl dmesg -c >/dev/null && xl debug-keys y &&
		xl dmesg | awk -v cpu="$1" -v column="$2" '$2 == "probe" && $3 == cpu { print $(column + 1) }'
}

# microcode_update_says PATTERN: of an update that the CPU, if it gets so far, rejects.
microcode_update_says() {
	empty-microcode >/tmp/microcode
	xl dmesg -c >/dev/null
	xen-ucode /tmp/microcode
	xl dmesg | tail -n 1 | grep "$1"
}

# sampled_percent FILE DOMAIN: its samples times their periods, against Xen's account of its time.
sampled_percent() {
	value "$1" ".domains[] | select(.name == \"$2\") | 100 * .sampled_ms / .running_ms"
}
