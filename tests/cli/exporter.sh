#!/bin/sh
# The metrics and the push of `serve`. tests/more/stores.sh tries them on real programs.
. tests/stores/common
. "$root/tests/lab/checks/naming-lib.sh"

example_recording lossy lossy
example_recording hostile hostile
example_recording poll poll
many_stacks crowded 2 17000
real=$root/tests/data/manual/xenprof.data
node "$root/tests/stores/pyroscope.js" store.port >pushed &
servers=$!
await 20 test -s store.port
printf '\357\273\277 s3cret\r\n' >token
chmod 600 token
set -- "pyroscope-url = http://127.0.0.1:$(cat store.port)/" "pyroscope-token-file = $PWD/token" 'pyroscope-tenant = ops'

pushed() {
	jq -rs "$1" pushed
}

add hostile 9000
start_exporter "$@"
same "what was there before the exporter is not counted" "$(metric cpu_seconds)" ''
add lossy 8000
add lossy
comes_to "the metrics hold every CPU-second" cpu_seconds_total 32
same "and so does the bill" "$(metric bill_seconds_total)" 32
same "a domain's layer is the report's" "$(metric 'cpu_seconds_total.domain="db",.*layer="user"')" \
	"$(json_report lossy '.rows[0].ms * 2 | round / 1000' --by=layer --domain=db --layer=user)"
same "its waiting is counted" "$(metric 'vcpu_seconds_total.domain="db",.*"waiting"')" 1.6
same "and so are lost samples" "$(metric lost_samples_total)" 3800
between "and our own memory" "$(metric own_resident_bytes)" 1e6 1e8
refuses "a port that is taken is explained" "cannot listen on 127.0.0.1:$port" \
	xenprof-exporter --config serve.conf --history history
[ "$(id -u)" != 0 ] ||
	check_parser "the process with the network" "$(cat "/proc/$(pgrep -P "$exporter" -o)/status")"

comes_to "a recording that Pyroscope would refuse as old is dropped, and counted" 'push_dropped.*too_old' 1
comes_to "the other is pushed" 'push_samples.*sent' 5300
same "with the token and the tenant" "$(pushed '.[0].headers | .authorization + " " + .["x-scope-orgid"]')" \
	'Bearer s3cret ops'

echo 503 >status
add "$real" && add hostile && add poll
comes_to "while the store is away, recordings wait" push_waiting 3
rm "$(find history -name '*.xenprof' | sort | tail -n 1)" && touch history/changed
comes_to "one that is deleted meanwhile is counted" 'push_dropped.*deleted' 1
check "hostile names stay text in the metrics" test "$(metric 'cpu_seconds_total.domain="=1.1;\\"')" != ''
echo silent >status
start_exporter "$@"
same "a store that hangs does not hold up a scrape" "$(metric push_waiting)" 2
rm status
start_exporter "$@"
add crowded
comes_to "after kill -9, the push goes on" 'push_samples.*sent' $((3101 + 7200 + 34000))
agree "and the store has each domain's time once, as in the report" "$(reported lossy "$real" hostile crowded)" \
	"$(pushed 'group_by(.service_name) | map({ (.[0].service_name): (map(.ns) | add / 1e6) }) | add')"
same "a large profile comes in parts, each at its own time" \
	"$(pushed 'map(select(.service_name == "guest1")) | "\(map(.samples)) \(map(.ms) | unique | length)"')" '[16000,1000] 2'
same "with names and build-ids" \
	"$(pushed 'map(select(.service_name == "db").strings[]) | contains(["redis-server", "ll2string", "151b373fd64b"])')" true

echo 400 >status
add lossy && echo rubbish >rubbish && add rubbish
comes_to "what the store refuses for good is counted" 'push_samples.*refused' 5300
comes_to "and so is a file that is no recording" 'push_dropped.*unreadable' 1
prints "the log gives the store's reason" 'pyroscope refuses a profile: HTTP 400 as told' cat log
check "and never the token" test "$(grep -c s3cret log)" = 0

start_exporter
example_recording waits waits
add waits
comes_to "a domain's waiting is shared among its thieves" 'stolen_seconds_total.domain="db",.*thief="web"' 0.6
same "with the rest of it, and the number of waits" "$(metric 'stolen.*domain="db"') $(metric 'waits_total.domain="db"')" '0.8 400'

named_guests twins web web
add twins
comes_to "guests with one name differ by UUID, and not by their ids" 'cpu_seconds_total.domain="web",uuid="02000000-' 0.002

start_exporter
add poll
comes_to "with polling, the time is counted" recorded_seconds_total 4
same "but what it cannot see has no series" "$(metric '.*domain="db".*="(xen|waiting)"')$(metric stolen)" ''

: >empty.conf
sed -n 's/^#\(frequency\|source\|max-\|listen\)/\1/p' "$root/exporter/serve.conf" >shown.conf
same "the shipped settings show the defaults" "$(cat shown.conf)" "$(xenprof serve --check --config empty.conf)"
sed 's/^#\([a-z]\)/\1/' "$root/exporter/serve.conf" >all.conf
same "and their examples are valid" "$(xenprof serve --check --config all.conf | wc -l)" 13
finish
