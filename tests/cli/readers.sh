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

export NODE_PATH="$root/build/readers/node_modules"
if [ ! -d "$NODE_PATH" ]; then
	skip "the page and speedscope in Chromium" "tests/readers/install has not run"
	finish
fi

example_recording capped capped,skewed
example_recording stalled stalled
example_recording poll poll
example_recording long plain 2400
# One range ends within the stall, where the page and the report estimate differently.
cat >cases <<END
filters and ranges|0.15|lossy||--domain=db|--domain=web,Xen|--layer=xen,idle|--time=1-3.5 --domain=Domain-0,db
offline guests, and time that Xen counted for none|0.15|capped|
a stall|3|stalled|
more readings than are kept|0.15|long|
polling|0.15|poll||--layer=xen,idle
a real recording of format 1|1|$root/tests/data/version-1.xenprof|
END
# This is half of the time, so it runs beside the rest.
node "$root/tests/readers/figures.js" '[hypercall mmu_update]' <cases >figures &

xenprof export lossy -f folded | sort >expected
xenprof export lossy -f speedscope -o lossy.speedscope.json
node "$root/tests/readers/speedscope.js" lossy.speedscope.json >held
same "speedscope holds the same stacks and counts" \
	"$(awk '{ n = $NF; sub(/ [0-9]+$/, ""); sum[$0] += n } END { for (s in sum) print s, sum[s] }' held | sort)" "$(cat expected)"
between "what starts at 2 s comes after the samples of the first 2 s" \
	"$(awk '/chacha_permute/ { print before; exit } { before += $NF }' held)" 2050 2060

saw() {
	jq -r "$1" seen
}
xenprof export lossy -f html -o lossy.html
node "$root/tests/readers/page.js" lossy.html 'mod_l1|walk' >seen
same "the page has no errors, and asks for nothing" "$(saw '"\(.faults) \(.requests)"')" "[] 1"
same "its overview" "$(saw '.whole.overview[1]')" "web 3.1% 500 1.9% 300 6.3% 1,001 0.3% 40 11.9% 1,899 – 23.4% 3,740 95.0% 0.0% 5.0% 0.0%"
same "its bill" "$(saw '.whole.bill[2]')" "db 10.0% 1,600 2.5% 400 1.0% 160 – – 13.5% 2,160"
same "its graph leaves idle out until asked" "$(saw '"\(.whole.samples) \(.idle.samples)"')" "5260 5300"
same "search" "$(saw .search.matches)" "9.8% matches"
same "zoom" "$(saw '"\(.zoom.focus) \(.reset.focus)"')" "[lost] all"
same "a range" "$(saw .range.range)" "0.00 s to 2.00 s"
same "filters the graph as --time does" "$(saw .range.samples)" \
	"$(xenprof report lossy --time=0-2 --layer=xen,kernel,user -f json | jq .samples)"
same "and the tables" "$(saw '.range.overview[] | select(startswith("db "))')" "db 2.5% 200 – 2.5% 200 – – – 5.0% 400 20.0% 20.0% 60.0% 0.0%"
same "the inverted view starts from the leaves" "$(saw '"\(.cleared.top) \(.inverted.top)"')" "web [lost]"

xenprof export poll -f html -o poll.html
node "$root/tests/readers/page.js" poll.html '[hypercall nothing]' >seen
same "what polling cannot see is not zero" "$(saw '.whole.overview[0, 1], .whole.bill[1]' | sed -E 's/[0-9][0-9.,%]*/N/g' | xargs)" \
	"domain Xen kernel user idle unobserved total running unknown web unobserved N N N N – – N N N N web N N unobserved N N – – N N"
same "a word in brackets is no pattern" "$(saw .search.matches)" "0.0% matches"

printf 'zip 7 cycles:\n\t2010 pack (/bin/zip)\n' | xenprof import - -o timeless 2>/dev/null
xenprof export timeless -f html -o timeless.html
same "with no times there is no timeline" "$(node -e 'require(process.argv[1]).withPage("timeless.html", "", async (page, faults) =>
	console.log(await page.isVisible("#range"), await page.isVisible("#flame"), faults.length, await page.textContent("#summary div")))' \
	"$root/tests/readers/browser")" "false true 0 Recorded: for an unknown time"

xenprof export hostile -f html -o hostile.html
node "$root/tests/readers/page.js" hostile.html '(' >seen
same "hostile names stay text in the page" \
	"$(saw '"\(.faults) \(.requests) \(.whole.overview[1] | contains("</script><img src=x"))"')" "[] 1 true"

wait
while IFS='|' read -r name _; do
	same "the page's figures are the report's: $name" "$(grep -F "$name|" figures)" "$name|compared"
done <cases
finish
