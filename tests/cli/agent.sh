# shellcheck shell=sh
# The real agent with no Xen: ask-agent gives it perf's samples of this machine to name.
. tests/lab/checks/lib.sh
. tests/lab/checks/naming-lib.sh

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
domain=native

refuses "an image that is not the running kernel is refused" 'not the running kernel' \
	xenprof-agent --vmlinux="$(command -v twin-a)"
refuses "a recording that cannot be written is refused at once" "$work/none/a" \
	xenprof-agent -o "$work/none/a"
refuses "a descriptor that is not open is refused" 'descriptor 99' xenprof-agent --fd=99
[ -e /sys/hypervisor/type ] || refuses "a machine with no Xen is refused" 'Xen guest' xenprof-agent

if [ "$(id -u)" != 0 ] || ! unshare -m -p -f true; then
	skip "naming this machine's samples" "perf events for all CPUs, and namespaces, need root"
	finish
fi

file=$work/names.xp
check "every question is answered" ask-agent "$file" driver stacks sh -c "$name_workloads"
check_names
check_user_stacks
select_rows image,symbol --layer=kernel
between "the kernel's samples have names" "$(percent '.symbol | test("^\\w")' true)" 99 100

file=$work/switches.xp
check "so too with no driver" ask-agent "$file" no-driver no-stacks planted spawn 2
select_rows process,symbol --layer=user
named "short-lived programs, by switch records" '.process == "twin-b" and .symbol == "twin_b_work"'
same "none is taken for its twin" "$(confused_twins)" 0
select_rows process,symbol --layer=user
between "and nearly all their work has its program" "$(percent \
	'(.process + " " + .symbol) | test("^twin-a twin_a_work$|^twin-b twin_b_work$")' '.symbol | test("^twin_")')" 99 100

# The samples of the first program are asked about after the second has taken its file.
file=$work/overwritten.xp
ask-agent "$file" driver no-stacks sh -c "for round in 1 2 3 4 5 6; do
	cp $(command -v twin-a) $work/first && $work/first 1e8 && mv $work/first $work/second &&
	cp $(command -v twin-b) $work/second && $work/second 1e8 && mv $work/second $work/first; done
	cp $(command -v twin-b) $work/first && $work/first 1e8"
select_rows process,symbol --layer=user
same "a program that was overwritten does not get the new one's names" "$(confused_twins)" 0
named "though it was sampled" '.process == "first"'
named "and the last one has its own" '.process == "first" and .symbol == "twin_b_work"'

file=$work/mounted.xp
mkdir "$work/disk"
check "a program on a file system of its own is sampled" unshare -m ask-agent "$file" driver stacks \
	sh -c "mount -t tmpfs none $work/disk && cp $(command -v twin-a) $work/disk/mounted && $work/disk/mounted 3e8 &&
	sleep 0.5 && for try in \$(seq 50); do umount $work/disk && exec touch $work/unmounted; sleep 0.2; done"
check "which can then be unmounted, while the agent still runs" test -e "$work/unmounted"
select_rows process,symbol --layer=user
named "and that program has its names" '.process == "mounted" and .symbol == "twin_a_work"'

file=$work/private.xp
cp "$(command -v twin-a)" "$work/private" && chmod 700 "$work/private"
check_parser "the process that parses programs" "$(ask-agent "$file" driver stacks sh -c \
	"$work/private 1e9; sleep 1; $(status_of_readers "$work/private")")"
select_rows process,symbol --layer=user
named "a program that only root can read" '.process == "private" and .symbol == "twin_a_work"'
finish
