#!/bin/sh
# Our exports, in readers that we did not write. tests/readers/install fetches those.
. tests/cli/common

example_recording lossy lossy
example_recording hostile hostile

if command -v go >/dev/null; then
	xenprof export lossy -f pprof -o lossy.pb.gz
	xenprof export hostile -f pprof -o hostile.pb.gz
	pprof() {
		go tool pprof -symbolize=none "$@"
	}
	prints "pprof has every CPU-second" 'Total samples = 16s' pprof -top lossy.pb.gz
	prints "and every sample taken" 'of 7200 total' pprof -top -sample_index=samples lossy.pb.gz
	prints "with the lost ones" '^ +1900 .*\[lost\]' pprof -top -sample_index=samples lossy.pb.gz
	prints "and its labels select" 'accounting for 500,' pprof -top -sample_index=samples -tagfocus=domain=web \
		-tagignore='layer=user|kernel|idle' lossy.pb.gz
	same "pprof's labels" "$(pprof -tags lossy.pb.gz | awk '/: Total/ { printf "%s", $1 }')" "domain:host:layer:process:vcpu:"
	prints "hostile names stay text in pprof" 'onerror=alert.1.>.x1b' pprof -tags hostile.pb.gz
	xenprof export "$root/tests/data/version-2.xenprof" -f pprof -o real.pb.gz
	prints "pprof has each address's own time" '^ +1.67s .* ffffffff815ac000 chacha_permute' pprof -top -addresses real.pb.gz
	prints "and each file's build-id" ' xen 151b373fd64b321593bf987fd923cd10dabadac4 ' pprof -raw real.pb.gz
else
	skip "pprof" "Go is not installed"
fi

. "$root/tests/readers/common"
if [ ! -d "$NODE_PATH" ]; then
	skip "the page and speedscope in Chromium" "tests/readers/install has not run"
	finish
fi

# This is half of the time, so it runs beside the rest.
start_figures

xenprof export lossy -f folded | sort >expected
xenprof export lossy -f speedscope -o lossy.speedscope.json
node "$root/tests/readers/speedscope.js" lossy.speedscope.json >held
same "speedscope holds the same stacks and counts" \
	"$(awk '{ n = $NF; sub(/ [0-9]+$/, ""); sum[$0] += n } END { for (s in sum) print s, sum[s] }' held | sort)" "$(cat expected)"
between "what starts at 2 s comes after the samples of the first 2 s" \
	"$(awk '/chacha_permute/ { print before; exit } { before += $NF }' held)" 2050 2060

explore --quick
check_figures
finish
