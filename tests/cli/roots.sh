#!/bin/sh
# Names from guests' mounted disks: --root, with links, debug files and containers. docs/images.md.
. tests/cli/common

echo 'int main(int argc, char **argv) { return argc * 12345 + !argv; }' >hot.c
gcc -g -O0 -o whole hot.c
gcc -g -O1 -o other hot.c
objcopy --only-keep-debug whole hot.debug
objcopy --strip-all --add-gnu-debuglink=hot.debug whole stripped
build_id=$(readelf -n whole | awk '/Build ID/ { print $3 }')
address=$(objdump -d whole | awk '/imul.*0x3039/ { sub(":", "", $1); print $1 }')
by_id=usr/lib/debug/.build-id/$(echo "$build_id" | sed 's|..|&/|').debug
example_recording recording plain 4 /srv/bin/hot "$build_id" "$address"

# put FILE PATH, link TARGET PATH: make it, with its directories.
put() {
	install -D "$1" "$2"
}
link() {
	mkdir -p "$(dirname "$2")" && ln -s "$1" "$2"
}
symbols() {
	rows recording symbol --image=hot "$@" 2>/dev/null
}
unnamed=$(symbols)
named=main=1600
check "it starts with no name" test "$unnamed" != $named

put whole absolute/opt/v2/hot && link /opt/v2 absolute/srv/bin
same "an absolute link stays in the root" "$(symbols --root=absolute/)" $named
put whole relative/opt/hot && link ../../../../../opt/hot relative/srv/bin/hot
same "and so does one that climbs above it" "$(symbols --root=relative)" $named
link "$PWD/whole" outside/srv/bin/hot
same "no link leads to this machine's files" "$(symbols --root=outside)" "$unnamed"
link /srv/bin/hot loop/srv/bin/hot
same "a loop of links ends" "$(symbols --root=loop)" "$unnamed"

put other upgraded/srv/bin/hot
same "another build names nothing" "$(symbols --root=upgraded)" "$unnamed"
prints "and is reported" 'upgraded/srv/bin/hot: not the build that ran' xenprof report recording --root=upgraded
same "each root is tried" "$(symbols --root=upgraded,loop --root=absolute)" $named
same "with no word of the others" "$(xenprof report recording --root=upgraded,absolute 2>&1 >/dev/null)" ""
put whole a,b/srv/bin/hot
same "a root's name may hold a comma" "$(symbols --root=a,b)" $named
refuses "each must be there" 'nothing is not a directory' xenprof report recording --root=absolute,nothing

put stripped bare/srv/bin/hot
prints "a stripped file is reported" 'bare/srv/bin/hot: stripped, with no debug file' xenprof report recording --root=bare
put hot.debug package/usr/lib/debug/hot && link /usr/lib/debug/hot "package/$by_id"
same "its debug file may be in another root" "$(symbols --root=bare,package)" $named
same "or alone" "$(symbols --root=package)" $named
put stripped linked/srv/bin/hot && put hot.debug linked/usr/lib/debug/srv/bin/hot.debug
same "or where its debuglink says" "$(symbols --root=linked)" $named

mkdir -p "server/buildid/$build_id" && cp hot.debug "server/buildid/$build_id/debuginfo"
export DEBUGINFOD_URLS="file://$PWD/server" DEBUGINFOD_CACHE_PATH="$PWD/cache"
for options in --root=bare,package '--root=bare --debuginfod' '--root=bare --binaries=hot.debug' --binaries=hot.debug,stripped; do
	# shellcheck disable=SC2086 # several words
	same "$options gives both code and lines" \
		"$(xenprof annotate recording main $options | grep -o -e 'hot.c:1 ' -e '1600 100.*imul' | tr -s ' ' | tr '\n' '|')" \
		"hot.c:1 |1600 100.0000 : $address: imul|"
done

put whole docker/data/overlay2/3f/diff/srv/bin/hot && put other docker/data/overlay2/0a/diff/srv/bin/hot
link /data docker/var/lib/docker
same "a container's file is found in its layer" "$(symbols --root=docker)" $named
put whole flat/hot
same "--binaries takes a directory" "$(symbols --binaries=flat)" $named
same "diff and export take roots too" \
	"$(xenprof diff recording recording -a --by=symbol --image=hot --root=upgraded,absolute -f json | jq -r '.rows[].symbol'
	xenprof export recording -f folded --image=hot --root=upgraded,absolute | grep -o 'main ')" "main
main "
finish
