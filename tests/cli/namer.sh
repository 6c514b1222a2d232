# shellcheck shell=sh
# lib/process learns of a machine only through its providers. Its unit test shows that for the paths
# that it runs. This shows it for all, and for the clocks, which need no system call.
. tests/lab/checks/lib.sh

allowed='
	calloc free malloc mallinfo2 exit xp_alloc xp_grow xp_free_pointer xp_error_new xp_host_arch
	_*(mem|stp|str)[a-z_]* __isoc23_strtoull __ctype_b_loc __stack_chk_fail _GLOBAL_OFFSET_TABLE_
	xp_intern[a-z_]* elf_(memory|version|end) dwarf_(begin_elf|end|getcfi.*|cfi_.*|frame_.*)'

# others SOURCE...: what their objects use from elsewhere, and may not.
others() {
	for source; do
		nm -gP "build/obj/${source%.c}.o" || echo "no-object-for-$source U"
	done | awk '$2 == "U" { used[$1]; next } { own[$1] } END { for (name in used) if (!(name in own)) print name }' |
		grep -vxE "$(echo "$allowed" | xargs | tr ' ' '|')" | sort | xargs
}

set -- lib/process/*.c lib/symbols/go_table.c lib/unwind/cfi.c lib/unwind/dwarf/*.c lib/protocol/answer.c lib/protocol/wire.c
same "lib/process calls nothing that looks at this machine" "$(others "$@")" ""
same "and code that does would be noticed" "$(others "$@" domu-agent/system/guest_clock.c)" clock_gettime
finish
