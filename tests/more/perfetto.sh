#!/bin/sh
# The Perfetto export, decoded by Perfetto's own .proto file. No stable Debian has that, so give
# PERFETTO_SOURCE=DIR, a checkout of Perfetto.
. tests/cli/common

protos=${PERFETTO_SOURCE-}/protos/perfetto/trace
if [ ! -f "$protos/perfetto_trace.proto" ]; then
	skip "the Perfetto export" "PERFETTO_SOURCE is not a checkout of Perfetto"
	finish
fi

# decode FILE OPTION...: into FILE.txt.
decode() {
	xenprof export -f perfetto "$@" |
		protoc --decode=perfetto.protos.Trace -I "$protos" perfetto_trace.proto >"$1.txt"
}

# events FILE: a line for each slice and instant, as TRACK|NAME|FROM-US|LENGTH-US|STACK. It fails
# at a field that Perfetto lacks, an id that is not defined yet, and slices that overlap.
events() {
	awk 'function fail(why) { print "line " NR ": " why >"/dev/stderr"; exit 1 }
		function known(table, id) { if (!(id in table)) fail("undefined " id); return table[id] }
		$1 ~ /^[0-9]+:?$/ { fail("an unknown field") }
		$2 == "{" { part = $1; next }
		{ value = $0; sub(/^[^:]*: "?/, "", value); sub(/"$/, "", value) }
		$1 == "frame_ids:" { frames = frames ";" known(frame, value) }
		$1 == "mapping_id:" { known(mapping, value) }
		$1 == "path_string_ids:" { known(path, value) }
		$0 != "}" { field[$1] = value; next }
		part == "track_descriptor" {
			track[field["uuid:"]] = ("parent_uuid:" in field ? known(track, field["parent_uuid:"]) "/" : "") field["name:"]
		}
		part == "event_names" { name[field["iid:"]] = field["name:"] }
		part == "function_names" { symbol[field["iid:"]] = field["str:"] }
		part == "mapping_paths" { path[field["iid:"]] }
		part == "mappings" { mapping[field["iid:"]] }
		part == "frames" { frame[field["iid:"]] = known(symbol, field["function_name_id:"]) }
		part == "callstacks" { stack[field["iid:"]] = substr(frames, 2) }
		"type:" in field {
			on = known(track, field["track_uuid:"]); us = int(field["timestamp:"] / 1000)
			if (field["type:"] == "TYPE_INSTANT") {
				print on "|" known(name, field["name_iid:"]) "|" us "||" ("callstack_iid:" in field ? known(stack, field["callstack_iid:"]) : "")
			} else if (field["type:"] == "TYPE_SLICE_BEGIN") {
				if (on in open || us < since[on]) fail("an overlap")
				open[on] = known(name, field["name_iid:"]); since[on] = us
			} else {
				print on "|" known(open, on) "|" since[on] "|" us - since[on] "|"
				delete open[on]; since[on] = us
			}
		}
		{ delete field; frames = part = "" }' "$1.txt" >"$1.events"
}

# sum FILE TRACK NAME: how many slices or instants match, and their microseconds.
sum() {
	awk -F '|' -v track="$2" -v name="$3" '$1 ~ track && $2 ~ name { count++; us += $4 } END { print count + 0, us + 0 }' "$1.events"
}

for flavour in waits waits,hostile waits,merged waits,lossy poll; do
	example_recording "${flavour#*,}" "$flavour"
done
cp "$root/tests/data/manual/slow.data" real
for file in waits hostile merged lossy poll real; do
	check "$file: Perfetto's schema decodes it" decode $file
	check "$file: with every field known, and every id defined" events $file
	same "$file: and every sample" "$(grep -c '||.' $file.events)" "$(value $file .kept)"
done
same "a CPU's track has who ran there" "$(sum waits '^CPUs/CPU 0$' '^db vCPU 0$')" "400 2000000"
same "a vCPU's has where it ran" "$(sum waits '^db/vCPU 0$' '^running on CPU 0$')" "400 2000000"
same "and its waits, with their thief" "$(sum waits '^db/vCPU 0$' '^waiting for web$')" "400 800000"
check "at the seconds of --time" grep -qx 'db/vCPU 0|waiting for web|2500000|3000|' waits.events
check "a sample has its stack" grep -q '^web/vCPU 0|parse|.*|web;httpd;main;serve;parse$' waits.events
same "merged seconds are marked" "$(sum merged '^CPUs/CPU 1$' 'schedule-rate')" "1 4000000"
same "and so is loss" "$(sum lossy xenprof 'samples were lost')" "1 0"
between "a real vCPU's slices are this percentage of its running time" \
	"$(value real ".vcpus[] | select(.domain == \"batch\") | $(sum real ^batch/ ^running.on | cut -d ' ' -f 2) / 10 / .running_ms")" 99 101

decode waits --time=2.501-2.505 --domain=db && events waits
same "a window cuts slices, and a CPU shows every domain" "$(grep -v '||' waits.events | sort | xargs -d '\n')" \
	"CPUs/CPU 0|db vCPU 0|2503000|2000| CPUs/CPU 0|web vCPU 0|2501000|1250| db/vCPU 0|running on CPU 0|2503000|2000| db/vCPU 0|waiting for web|2501000|2000|"
finish
