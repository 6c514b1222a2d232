# shellcheck shell=sh
# lab-more: --xen stock --need payload --timeout 200
# lab-more: --xen stock --series 4.20 --need payload --timeout 200
# lab-more: --xen patched --timeout 200
# Xen's stacks, which are unwound by its code alone, are whole and are what its DWARF data gives.
# shellcheck source=tests/lab/checks/lib.sh
. /checks/lib.sh
cd /tmp || exit

xenhypfs cat /xenprof >/dev/null 2>&1 || install_payload
lab-guest pv &
lab-guest pvh --type pvh &
wait
keep_busy pv "$fork_loop"
keep_busy pvh 'while :; do xenstore-read name >/dev/null; done'
export XEN_SYMS XEN_STACKS=/tmp/counts
XEN_SYMS=$(lab-image xen)

for source in counters timer; do
	file=/share/$source.xp
	check "$source: a session runs" compare-xen-stacks record -q -d 6 --source=$source -o $file
	select_rows xen_end --layer=xen
	between "$source: percent of Xen's stacks that are whole" "$(percent '.xen_end == "complete"' true)" 95 100
	if ! grep -q '\.debug_frame' "$XEN_SYMS"; then
		skip "$source: agreement with DWARF" "this build has none"
		continue
	fi
	read -r equal cut wrong <$XEN_STACKS
	between "$source: stacks that were compared" $((equal + cut + wrong)) 500 1e9
	between "$source: thousandths of them that are equal" $((1000 * equal / (equal + cut + wrong))) 995 1000
	same "$source: the rest are cut, and none is wrong" "$wrong" 0
done
finish
