# shellcheck shell=sh disable=SC2016
# lab-more: --xen stock --need 'payload hvm disk driver-6.1'
# Debian's redis, nginx and xz, run from a disk in an HVM guest: first sealed, then under an agent.
# shellcheck source=tests/lab/checks/sealed/lib.sh
. /checks/sealed/lib.sh
cd /share || exit

domain=web
cp /lab/driver-6.1/xenprof.ko /tmp/
sealed_guest $domain --type hvm --vcpus 2 --memory 400 --programs --file /tmp/xenprof.ko &
install_payload
# The guest's files, as its owner would hand them over.
mkdir -p root/disk
cp "$(which planted)" root/disk/
wait
lab-exec $domain "cp \$(which planted) /disk/; /disk/planted chain 1000 >/dev/null 2>&1 &
	$in_guest start_servers; killall -STOP chain; $in_guest drop_caches"
loads="$in_guest servers 14; $in_guest compress 12; killall -CONT chain; sleep 1; killall -STOP chain"

# nginx has forked to become a daemon, so nothing maps its first page, and that has gone too.
file=no-header.xp
record_all "lab-exec $domain $in_guest servers 4" >/dev/null 2>&1
select_work end --process=nginx
between "nginx without its ELF header: percent of stacks that reach their entry point" "$(percent '.end == "complete"' true)" 95 100
between "and its own samples, which the report counts as having no build-id" \
	"$(json_report $file '.unnamed[] | select(.reason == "no build-id").samples' --process=nginx)" 50 1e9
skip "nginx without its ELF header: its names come back with --root" "a file is matched only by its build-id"
lab-exec $domain 'head -c 1 /disk/usr/bin/nginx' >/dev/null

file=sealed.xp
check "a session with no options runs" record_all "lab-exec $domain '$loads'"
lab-exec $domain 'insmod /tmp/xenprof.ko; xenprof-agent >/dev/console 2>&1 &'
await_agent $domain
check "and one with the agent" xenprof record -o agent.xp --active-domains=$domain -- lab-exec $domain "$loads"

# compare PROCESS: the agent's ten heaviest call paths, each after its percentage there and in ours.
# A stripped function is known by its start, or without its unwind data by the sampled address. So
# each of our addresses is taken for the nearest start that the agent has before it.
compare() {
	for recording in agent sealed; do
		echo $recording
		lab-native xenprof export $recording.xp --format=folded --domain=$domain --process="$1" "$root" 2>/dev/null
	done | lab-native awk 'function function_of(frame, at, image, offset, start, best) {
			if (!(at = index(frame, "+0x"))) return frame
			image = substr(frame, 1, at + 2)
			offset = sprintf("%16s", substr(frame, at + 3))
			if (side == "agent") starts[image, offset]
			for (start in starts)
				if (index(start, image SUBSEP) == 1 && start <= image SUBSEP offset && start > best) best = start
			return best
		}
		NF == 1 { side = $1; split("", known); next }
		{
			n = $NF
			sub(/ [0-9]+$/, "")
			depth = split($0, frames, ";")
			path = ""
			for (i = 1; i <= depth; i++) {
				if (!(frames[i] in known)) known[frames[i]] = function_of(frames[i])
				path = path ";" known[frames[i]]
			}
			if (side == "agent") leaf[path] = frames[depth - 1] ";" frames[depth]
			samples[side, path] += n
			all[side] += n
		}
		END {
			for (path in leaf)
				printf "%.2f %.2f ...%s\n", 100 * samples["agent", path] / all["agent"],
					100 * samples["sealed", path] / all["sealed"], leaf[path] | "sort -rn | sed 10q"
		}'
}

# lacking PROCESS [OPTION]: how many of its samples in user code have no name when sealed, but are
# at an address that has one under the agent, or in a file that was not even identified.
lacking() {
	set -- --format=json --by=build_id,address,symbol --domain=$domain --layer=user --process="$1" ${2+"$2"}
	{ lab-native xenprof report agent.xp "$@" && lab-native xenprof report sealed.xp "$@"; } 2>/dev/null |
		lab-native jq -s "(.[0].rows | map(select($has_name) | { (.build_id + .address): true }) | add) as \$known |
			.[1].rows | map(select(($has_name | not) and (.build_id == \"\" or \$known[.build_id + .address])).samples) | add // 0"
}

root=--root=$(realpath /lab/disk/root)
for program in redis-server nginx xz; do
	select_work end --process=$program
	between "$program: samples" "$(samples true)" 1000 1e9
	between "$program: percent of stacks that reach their entry point" "$(percent '.end == "complete"' true)" 95 100
	compare $program >/tmp/compared
	sed 's/^/# agent, sealed: /' /tmp/compared
	same "$program: the agent's ten heaviest paths are all among ours" "$(awk '$2 > 0' /tmp/compared | wc -l)" 10
	between "$program: each within this many points" \
		"$(awk '{ d = $1 > $2 ? $1 - $2 : $2 - $1; if (d > most) most = d } END { print most }' /tmp/compared)" 0 3
	echo "# $program: $(lacking $program) samples lack a name that the agent has"
	same "$program: with --root, no sample lacks a name that the agent has" "$(lacking $program "$root")" 0
done

# Nothing maps a program's .symtab, so it is on the disk alone.
missing=$(lacking chain)
between "samples of a program whose symbols are not in memory lack the agent's names" "$missing" 200 1e9
between "the report counts them, and says to use --root" "$(json_report sealed.xp \
	'.unnamed | map(select(.remedy | test("--root")).samples) | add' --domain=$domain --process=chain)" "$missing" $((missing + 20))
same "with which none lacks one" "$(lacking chain --root=share/root)" 0
lab-native xenprof export sealed.xp --format=folded --process=chain --root=share/root 2>/dev/null >/tmp/chain.folded
stacks=/tmp/chain.folded
between "and its callers have theirs, in percent" "$(stack_percent ';main;run_chain;link_1;.*;link_29;link_30 ' 'link_30 ')" 99 100
finish
