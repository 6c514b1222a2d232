// SPDX-License-Identifier: GPL-3.0-or-later
// The profile, as pp/html/html.c wrote it, and its sums over a range of time.

const LAYERS = ["Xen", "kernel", "user", "idle", "lost", "unobserved"];
const CHARGES = ["own", "Xen for it", "backends", "idle", "shared"];
const STATES = ["running", "waiting", "blocked", "offline", "unknown"];
const [XEN, IDLE, UNOBSERVED] = [0, 3, 5];
// A domain has a series by slice for each state, and then these.
const [WEIGHT, SAMPLED] = [5, 6];
// By a function's kind: the layers, then a domain, a process, a cause, a cut and a container.
const COLOURS = ["#ef8f78", "#f2c75c", "#86bde4", "#dde1e5", "#c5a0d8", "#b4c4a8",
	"#b6c0cb", "#d0d7de", "#f7c3b6", "#eceef0", "#c3cdd7"];
const [DOMAIN, PROCESS, CUT] = [6, 7, 9];

const profile = JSON.parse(document.getElementById("data").textContent);
const isTimed = profile.ms !== null;
const { nodes, groups, cells, unsampled, series } = decodeNumbers(atob(profile.numbers));
const domainName = domain => profile.domains[domain - 1]?.name ?? "Xen";

function decodeNumbers(bytes) {
	let at = 0;
	const next = () => {
		let value = 0;
		for (let scale = 1; ; scale *= 128) {
			const byte = bytes.charCodeAt(at++);
			value += (byte & 127) * scale;
			if (!(byte & 128))
				return value;
		}
	};
	const table = (first, types) => {
		const count = next() + first;
		const columns = Object.entries(types).map(([name, Type]) => [name, new Type(count)]);
		const arrays = columns.map(column => column[1]);
		for (let row = first; row < count; row++)
			for (let i = 0; i < arrays.length; i++)
				arrays[i][row] = next();
		return { count, ...Object.fromEntries(columns) };
	};
	const [U8, U32, F64] = [Uint8Array, Uint32Array, Float64Array];
	const nodes = table(1, { parent: U32, fn: U32 });
	const groups = table(0, { node: U32, domain: U32, payer: U32, sampledIn: U32, layer: U8, charge: U8, samples: F64, value: F64 });
	const cells = table(0, { group: U32, slice: U8, samples: F64 });
	const signed = value => value % 2 ? (1 - value) / 2 : value / 2;
	const bySlice = () => F64.from({ length: profile.slices }, () => signed(next()));
	const unsampled = [], series = new Map();

	for (let group; (group = next());)
		unsampled.push({ group: group - 1, values: bySlice() });
	for (let domain; (domain = next());)
		series.set(domain, d3.range(SAMPLED + 1).map(bySlice));
	nodes.parent = nodes.parent.map((distance, node) => node - distance);
	return { nodes, groups, cells, unsampled, series };
}

/** Each group's samples and value, and each domain's sums, in the slices from `from` up to `to`. */
function select(from, to) {
	const samples = new Float64Array(groups.count), value = new Float64Array(groups.count);
	const inRange = values => Math.max(0, d3.sum(values.subarray(from, to)));
	const sums = new Map([...series].map(([domain, all]) => [domain, all.map(inRange)]));
	// As with --time, a domain's samples share the time that it ran for in the range.
	const scales = new Float64Array(profile.domains.length + 2).fill(1), unseen = new Map();

	for (const [domain, sum] of sums) {
		const perWeight = d3.sum(series.get(domain)[SAMPLED]) / d3.sum(series.get(domain)[WEIGHT]);

		if (domain === profile.host_domain || !isTimed || !perWeight)
			continue;
		if (sum[WEIGHT])
			scales[domain] = sum[SAMPLED] / sum[WEIGHT] / perWeight;
		else
			unseen.set(domain, sum[SAMPLED]);
	}
	for (let i = 0; i < cells.count; i++)
		if (cells.slice[i] >= from && cells.slice[i] < to)
			samples[cells.group[i]] += cells.samples[i];
	for (let i = 0; i < groups.count; i++)
		if (samples[i])
			value[i] = groups.value[i] * samples[i] / groups.samples[i] * scales[groups.sampledIn[i]];
	for (const { group, values } of unsampled) {
		const more = groups.layer[group] === UNOBSERVED && unseen.get(groups.domain[group]);

		value[group] += inRange(values) + (more || 0);
	}
	return { samples, value, sums };
}

const formatPercent = (part, whole) => d3.format(".1%")(whole ? part / whole : 0);
const formatValue = value => isTimed ? d3.format(",.0f")(value / 1e6) : d3.format(".3~s")(value);
