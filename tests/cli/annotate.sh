#!/bin/sh
# Names given afterwards, source lines, `xenprof annotate`, and OProfile's reading commands.
. tests/cli/common

mkdir -p src session/samples
cat >src/hot.c <<'END'
int main(int argc, char **argv)
{
	(void)argv;
	return argc * 12345;
}
END
gcc -g -O0 -o hot "$PWD/src/hot.c"
gcc -g -O1 -o other src/hot.c
build_id=$(readelf -n hot | awk '/Build ID/ { print $3 }')
address=$(objdump -d hot | awk '/imul.*0x3039/ { sub(":", "", $1); print $1 }')
example_recording recording events 4 /srv/hot "$build_id" "$address"
mkdir -p guest/srv && cp hot guest/srv/

same "a row says which build-id is wanted" "$(rows recording symbol,build_id --image=hot)" \
	"hot+0x$address/$build_id=1600"
same "--binaries names it" "$(rows recording symbol,line --image=hot --binaries=hot)" "main/$PWD/src/hot.c:4=1600"
same "so does --root" "$(rows recording symbol --image=hot --root=guest)" "main=1600"
printf '\nint first(int n) { return n * 12345; }\n' >src/first.h
printf '#include "first.h"\nint main(int n) { return first(n); }\n' >src/second.c
for build in 'gcc -gdwarf-4' 'gcc -gdwarf-5' 'gcc -g -gz' 'gcc -g -r -ffunction-sections -Wl,--build-id'; do
	$build -o second src/second.c
	objcopy --remove-section=.debug_aranges second
	example_recording lines plain 4 /srv/hot "$(readelf -n second | awk '/Build ID/ { print $3 }')" \
		"$(objdump -d second | awk '/imul.*0x3039/ { sub(":", "", $1); print $1 }')"
	same "a unit's first code may be in a header, by $build" \
		"$(rows lines line --image=hot --binaries=second)" "$PWD/src/first.h:2=1600"
done
gcc -rdynamic -o partial src/hot.c && strip --keep-symbol=frame_dummy partial
example_recording exported plain 4 /srv/hot "$(readelf -n partial | awk '/Build ID/ { print $3 }')" \
	"$(nm -D partial | awk '$3 == "main" { print $1 }')"
same "a file that is stripped in part keeps its exported names" \
	"$(rows exported symbol --image=hot --binaries=partial)" "main=1600"
mkdir -p "server/buildid/$build_id" && cp hot "server/buildid/$build_id/debuginfo"
export DEBUGINFOD_URLS="file://$PWD/server" DEBUGINFOD_CACHE_PATH="$PWD/cache"
same "and --debuginfod" "$(rows recording symbol --image=hot --debuginfod)" "main=1600"
refuses "an export does not replace an image" 'is the input as well' xenprof export recording -f folded --binaries=hot -o hot
refuses "another build does not" 'has the build-id' xenprof report recording --binaries=other
example_recording lure plain 4 "$PWD/hot" "$build_id" "$address"
same "a guest's path is not followed here" "$(rows lure line --image=hot)" "=1600"

prints "annotate counts an instruction" "^  1600 100.0000 : +$address: +imul" xenprof annotate recording main --binaries=hot
prints "below its source" ':hot.c:4 +return argc' xenprof annotate recording main --binaries=hot
prints "or counts a line" '^  1600 100.0000 : +4 +return argc' xenprof annotate recording main -s --binaries=hot
prints "with no image it gives offsets" '^  1200 .*<\+0x2a>' xenprof annotate recording chacha_permute
refuses "an unknown symbol" 'no sample in' xenprof annotate recording nothing
cp recording last.data
refuses "a recording in the symbol's place" 'give the function last' xenprof annotate main last.data
mv src moved
prints "moved source is found" 'return argc' xenprof annotate recording main --binaries=hot --source-dirs=moved

cp recording session/samples/current.xenprof
example_recording session/samples/saved.xenprof unfinished
op() {
	op_command=$1
	shift
	"$op_command" --session-dir=session "$@"
}
prints "opreport's first line" '^CPU: Example CPU, speed 2000 MHz' op opreport
prints "images" '^     2000 27.7778 domain1-apps$' op opreport session:saved
prints "a column for each event" '^     1200 16.6667      1200 60.0000 domain2-kernel$' op opreport
prints "symbols" '^1200     16.6667  vmlinux {18}domain2-kernel {11}chacha_permute$' op opreport -l event:cycles
prints "their heading" '^samples  %        image name {15}app name {17}symbol name$' op opreport -l event:cycles
prints "no symbols" 'domain2-apps +domain2-apps +\(no symbols\)$' op opreport -l
prints "a session that did not end" 'cut short' op opreport session:saved
listed() {
	op opreport -ln "$@" | awk '{ printf "%s ", $NF }'
}
same "a bare word is an image" "$(listed 'domain2-[kx]*' event:cycles)" "chacha_permute guest_cpuid "
same "exclusions" "$(listed image:xen image-exclude:domain1-xen -e guest_cpuid,do_IRQ)" "gnttab_copy scrub_free_pages "
same "tgid, cpu and sorting" "$(listed tgid:15 cpu:2 -s symbol -r)" "xenvif_rx_action gnttab_copy "
same "a threshold" "$(listed -t 15 event:cycles -R guest)" "main chacha_permute "
prints "lines" '^1600 .* hot.c:2 +hot ' op opreport -g -p .
prints "details" "^  0*$address 1600 +100.0000" op opreport -d -p . event:cycles
prints "running totals" '^1200 +2800 +16.6667 +38.8889 ' op opreport -a event:cycles
prints "a call graph" '^  800 +80.0000 +xen +xen +do_mmu_update$' op opreport -c -i mod_l1_entry
prints "an option with no meaning says so" 'merge has no effect' op opreport -m cpu
refuses "no session" 'no samples were found' op opreport session:other
refuses "no match" 'no sample .* matches' op opreport nothing
refuses "an unknown selector" 'unknown selector' op opreport colour:red

prints "opannotate -s" '^  1600 22.2222 : +return argc' op opannotate -s -p . -d moved
prints "opannotate -a" '^  1600 100.0000 :.*imul' op opannotate -a -p . hot
op opannotate -s -p . -d moved -o annotated
check "opannotate -o" grep -q '1600.*return argc' "annotated$PWD/src/hot.c"
refuses "which never replaces a source that it reads" 'is the input as well' op opannotate -s -p . -d annotated -o annotated
op oparchive -o archive -R guest 2>/dev/null
rm -r session guest hot
prints "an archive stands alone" 'imul' opannotate -a archive:archive hot
finish
