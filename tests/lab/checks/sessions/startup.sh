# shellcheck shell=sh
# lab-more: --xen stock --icount --smp 1 --need payload --timeout 300
# Sampling starts at once, live patch included, and its first samples have names. A nanosecond is one
# instruction here.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

install_payload
lab-guest web --agent &
lab-guest db --type pvh &
wait
await_agent web
# Just after a boot, the first program to ask for random bytes waits for them.
entropy='head -c 1 /dev/random >/dev/null'
sh -c "$entropy"
lab-exec web "$entropy"
lab-exec db "$entropy"

# check_start NAME [OPTION...]: the command ends the session at once, so sampling began the
# recording's length before it.
check_start() {
	name=$1
	shift
	read -r asked _ </proc/uptime
	ran=$(xenprof record -q -o quick.xp "$@" -- cat /proc/uptime | awk -v asked="$asked" '{ print $1 - asked }')
	between "seconds until sampling, $name" "$(value quick.xp "$ran - .duration_ms / 1000")" 0.01 0.2
	between "and until the command, which waits for the looks" "$ran" 0.01 1
}

check_start "with two passive guests"
check_start "with an active one" --active-domains=web
check_start "by poll" --source=poll

# This ends before any image or agent can have been read.
keep_busy web "$urandom_loop"
keep_busy db "$urandom_loop"
file=first.xp
# shellcheck disable=SC2086 # a command line
xenprof record -d 0.3 -o $file --active-domains=web --passive-domains=db -- $urandom_loop
xl pause web
xl pause db
check "a session of 0.3 s is whole" is_whole $file
for domain in Domain-0 web db; do
	select_rows symbol --layer=kernel
	named "has kernel samples" true
	between "$domain: percent of them with a function" \
		"$(percent '.symbol // "" | test("^[A-Za-z_]")' true)" 100 100
	select_stacks --layer=kernel
	between "$domain: percent of those in chacha with their callers" \
		"$(stack_percent 'get_random_bytes_user;.*chacha' chacha)" 100 100
done
for domain in Domain-0 web; do
	select_rows process,symbol
	between "$domain: and with their process" \
		"$(percent '.process == "dd"' '.symbol == "chacha_permute"')" 100 100
done
finish
