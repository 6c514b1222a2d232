#!/bin/sh
# The exporter against a real Prometheus, and the real OpenTelemetry Collector's receiver, over TLS.
collector=$(tests/stores/collector/build) || exit
. tests/stores/common

example_recording lossy lossy
example_recording hostile hostile
many_stacks crowded 3 17000
real=$root/tests/data/manual/xenprof.data
for name in server stranger; do
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj "/CN=$name" \
		-addext subjectAltName=DNS:localhost -keyout $name.key -out $name.pem 2>/dev/null
done
echo right >right.token && echo wrong >wrong.token
chmod 600 ./*.pem ./*.token
otlp_port=$(free_port) prometheus_port=$(free_port)

start_collector() {
	"$collector" right "{\"endpoint\": \"127.0.0.1:$otlp_port\",
		\"tls\": {\"cert_file\": \"server.pem\", \"key_file\": \"server.key\"}}" >>received &
	receiver=$! servers="$servers $!"
}

# push_with AUTHORITY TOKEN
push_with() {
	start_exporter "otlp-url = https://localhost:$otlp_port" "ca-file = $PWD/$1.pem" "otlp-token-file = $PWD/$2.token"
}

received_times() {
	# The receiver moves a resource's strings to the dictionary.
	jq -s '[.[] | .dictionary.stringTable as $text | .resourceProfiles[] |
		{ name: $text[.resource.attributes[] | select($text[.keyStrindex] == "service.name").value.stringValueStrindex],
		ns: [.scopeProfiles[].profiles[].samples[].values[] | tonumber] | add }] |
		group_by(.name) | map({ (.[0].name): (map(.ns) | add / 1e6) }) | add' received
}

logs() {
	await 30 grep -q "$2" log
	prints "$1" "$2" cat log
}

start_collector
await 30 curl -s --noproxy '*' --cacert server.pem "https://localhost:$otlp_port/"
push_with stranger right
add "$real"
logs "a server with another certificate gets nothing" 'cannot push to otlp: SSL certificate problem'
push_with server wrong
logs "a wrong token is reported" 'cannot push to otlp: HTTP 401 .*wrong token'
push_with server right
comes_to "once both are mended, what waited is sent" 'push_samples.*sent' 3101
agree "the receiver has each domain's time, as in the report" "$(received_times)" "$(reported "$real")"
# shellcheck disable=SC2016 # for jq
same "and the time of a function, with its process, file and build-id" "$(jq -r '.dictionary as $d |
	def attribute($key): .attributeIndices[]? | $d.attributeTable[.] | select($d.stringTable[.keyStrindex] == $key).value.stringValue;
	[.resourceProfiles[].scopeProfiles[].profiles[].samples[] |
		$d.locationTable[$d.stackTable[.stackIndex].locationIndices[0]] as $at | $d.mappingTable[$at.mappingIndex // 0] as $file |
		select($d.stringTable[$d.functionTable[$at.lines[0].functionIndex].nameStrindex] == "ll2string") |
		select(attribute("process.executable.name") == "redis-server" and ($at.address | tonumber) > 0) |
		select($file | attribute("process.executable.build_id.gnu") | test("^[0-9a-f]{40}$")) |
		.values[0] | tonumber] | add / 1e6 | round' received)" \
	"$(json_report "$real" '.rows[0].ms | round' --by=symbol --symbol=ll2string --process=redis-server)"

# The rest is by the program that `make dist` packs, with no call newer than Linux 4.19's.
if [ -x "$root/build/static/xenprof-exporter" ]; then
	mkdir static
	printf '#!/bin/sh\nexec as-linux-4.19 %s "$@"\n' "$root/build/static/xenprof-exporter" >static/xenprof-exporter
	chmod +x static/xenprof-exporter
	PATH=$PWD/static:$PATH
else
	skip "the static exporter" "make dist has not run"
fi
push_with server right
kill "$receiver" && wait "$receiver" 2>/dev/null
add lossy && add hostile && add crowded
comes_to "through an outage, recordings wait" push_waiting 3
start_collector
comes_to "and then all are sent" 'push_samples.*sent' $((5300 + 7200 + 51000))
agree "with the report's totals still" "$(received_times)" "$(reported "$real" lossy hostile crowded)"
between "a large recording takes several requests" "$(wc -l <received)" 5 20
same "nothing was dropped" "$(metric push_dropped)" 0

scrape >page
check "promtool accepts the metrics" promtool check metrics <page
printf '%s\n' 'scrape_configs:' '- job_name: xenprof' '  scrape_interval: 1s' \
	"  static_configs: [{targets: ['127.0.0.1:$port']}]" >prometheus.yml
prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb --web.listen-address="127.0.0.1:$prometheus_port" 2>prometheus.log &
servers="$servers $!"

scraped_times() {
	curl -sf --noproxy '*' "http://127.0.0.1:$prometheus_port/api/v1/query" \
		--data-urlencode 'query=1000 * sum by (domain) (xenprof_cpu_seconds_total)' |
		jq -c '.data.result | map({ (.metric.domain): (.value[1] | tonumber) }) | add' | grep '^{'
}

await 60 scraped_times
agree "Prometheus has each domain's time since the exporter began, as in the report" "$(scraped_times)" \
	"$(reported lossy hostile crowded)"
finish
