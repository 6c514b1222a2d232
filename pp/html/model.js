// SPDX-License-Identifier: GPL-3.0-or-later
// The profile, as pp/export/html.c wrote it, and its sums over a range of time.

const LAYERS = ["Xen", "kernel", "user", "idle", "lost", "unobserved"];
const CHARGES = ["own", "Xen for it", "backends", "idle", "shared"];
const [XEN, IDLE] = [0, 3];
// By a function's kind: the layers, then a domain, a process, a cause and a cut.
const COLOURS = ["#ef8f78", "#f2c75c", "#86bde4", "#dde1e5", "#c5a0d8", "#b4c4a8",
	"#b6c0cb", "#d0d7de", "#f7c3b6", "#eceef0"];
const [DOMAIN, PROCESS, CUT] = [6, 7, 9];

const profile = JSON.parse(document.getElementById("data").textContent);
const isTimed = profile.ms !== null;
const { nodes, groups, cells } = decodeNumbers(atob(profile.numbers));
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
	const groups = table(0, { node: U32, domain: U32, payer: U32, layer: U8, charge: U8, samples: F64, value: F64 });
	const cells = table(0, { group: U32, slice: U8, samples: F64 });

	nodes.parent = nodes.parent.map((distance, node) => node - distance);
	return { nodes, groups, cells };
}

/** Each group's samples and value in the slices from `from` up to `to`. */
function select(from, to) {
	const fraction = (to - from) / profile.slices;
	const samples = new Float64Array(groups.count), value = new Float64Array(groups.count);
	let halted = -1, rest = 0;

	for (let i = 0; i < cells.count; i++)
		if (cells.slice[i] >= from && cells.slice[i] < to)
			samples[cells.group[i]] += cells.samples[i];
	for (let i = 0; i < groups.count; i++) {
		value[i] = groups.value[i] * (groups.samples[i] ? samples[i] / groups.samples[i] : fraction);
		rest += groups.value[i] * fraction - value[i];
		if (!groups.samples[i] && groups.layer[i] === IDLE)
			halted = i;
	}
	// A halted CPU takes no samples, so the host is idle for whatever time the others leave.
	if (halted >= 0)
		value[halted] = Math.max(0, value[halted] + rest);
	return { samples, value, total: d3.sum(value) };
}

const formatPercent = (part, whole) => d3.format(".1%")(whole ? part / whole : 0);
const formatValue = value => isTimed ? d3.format(",.0f")(value / 1e6) : d3.format(".3~s")(value);
