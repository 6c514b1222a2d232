// SPDX-License-Identifier: GPL-3.0-or-later
// The profile, as pp/html/page.c and its callers wrote it.

// A function's kind is its layer, or one of the kinds that follow the layers.
const LAYERS = ["xen", "kernel", "user", "idle", "lost", "unobserved"];
const KINDS = [...LAYERS, "domain", "process", "cause", "cut", "container", "merged"];
const [XEN, KERNEL, USER, IDLE, LOST, UNOBSERVED, DOMAIN, PROCESS, CAUSE, CUT, CONTAINER, MERGED] = KINDS.keys();
const ABOVE_PROCESSES = [DOMAIN, IDLE, CONTAINER];
const STATES = ["running", "waiting", "blocked", "offline", "unknown"];
// A domain has a series by slice for each state, and then these.
const [WAITING, WEIGHT, SAMPLED] = [1, 5, 6];
const [HIDDEN_OWN, HIDDEN_TOTAL, HIDDEN_CALLERS] = [1, 2, 4];

const byId = id => document.getElementById(id);
const profile = JSON.parse(byId("data").textContent);
const comparison = profile.comparison;
/** Whether it holds time off the CPU. Its accounts' charges are then states, and its samples units of time. */
const isOffCpu = !comparison && profile.measure !== "CPU";
const CHARGES = isOffCpu ? ["on a CPU", "waiting", "capped", "blocked threads", "qemu"] : ["own", "Xen for it", "backends", "idle", "shared"];
/** loadData() fills it. Functions and domains count from 1. */
const data = {};

/** A state's frame has the state's colour and meaning. Any other has those of its kind. */
function kindName(fn) {
	const state = isOffCpu && data.functions.kind[fn] === CAUSE && /^\[(waiting|capped|blocked|qemu)\b/.exec(data.functions.name[fn]);

	return state ? CHARGES.find(name => name.startsWith(state[1])) : KINDS[data.functions.kind[fn]];
}

const isHeading = fn => [DOMAIN, PROCESS, CONTAINER].includes(data.functions.kind[fn]);

function decodeBase64(text) {
	const characters = atob(text), bytes = new Uint8Array(characters.length);

	for (let i = 0; i < bytes.length; i++)
		bytes[i] = characters.charCodeAt(i);
	return bytes;
}

function decodeColumn({ is_text, count, largest }, bytes) {
	if (is_text)
		return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes).split("\n", count);
	if (largest < 128)
		return bytes;
	const numbers = largest < 2 ** 31 ? new Int32Array(count) : new Float64Array(count);

	for (let i = 0, at = 0; i < count; i++) {
		let byte = bytes[at++], value = byte & 127;

		for (let scale = 128; byte & 128; scale *= 128)
			value += ((byte = bytes[at++]) & 127) * scale;
		numbers[i] = value;
	}
	return numbers;
}

async function decodeTables() {
	const stream = new Blob([decodeBase64(profile.deflated)]).stream().pipeThrough(new DecompressionStream("deflate"));
	const bytes = new Uint8Array(await new Response(stream).arrayBuffer()), tables = {};
	let at = 0;

	for (const column of profile.columns)
		(tables[column.table] ??= {})[column.name] = decodeColumn(column, bytes.subarray(at, at += column.bytes));
	delete profile.deflated;
	byId("data").remove();
	return tables;
}

/** The `index`th run of slices in a column of signed numbers. */
function decodeSeries(column, index, unit) {
	const values = new Float64Array(profile.slices);

	for (let slice = 0; slice < values.length; slice++) {
		const number = column[index * values.length + slice];

		values[slice] = (number % 2 ? 1 - number : number) / 2 * unit;
	}
	return values;
}

/** Nodes are in depth-first order, so all that is below one lies between it and its `end`. */
function decodeNodes({ node_up, node_function }) {
	const count = node_up.length + 1, { kind } = data.functions;
	const [parent, fn, end, process] = d3.range(4).map(() => new Int32Array(count));
	const isMerged = new Uint8Array(count);
	let depth = 0, deepest = 0;

	fn.set(node_function, 1);
	end.fill(count);
	for (let node = 1; node < count; node++) {
		let above = node - 1;

		for (let up = node_up[node - 1]; up; up--, depth--, above = parent[above])
			end[above] = node;
		deepest = Math.max(deepest, ++depth);
		parent[node] = above;
		isMerged[node] = isMerged[above] || kind[fn[node]] === MERGED;
		const mayHideProcess = kind[fn[node]] === MERGED && ABOVE_PROCESSES.includes(kind[fn[above]]);

		process[node] = kind[fn[node]] === PROCESS || mayHideProcess ? fn[node] : process[above];
	}
	return { count, deepest, parent, fn, end, process, isMerged };
}

/** A group is the samples of one node and one account. Its cells count them by slice. */
function decodeStacks(table) {
	const count = table.group_step.length;
	const node = new Int32Array(count), firstCell = new Int32Array(count + 1);

	for (let group = 0; group < count; group++) {
		node[group] = (group && node[group - 1]) + table.group_step[group];
		firstCell[group + 1] = firstCell[group] + table.group_cells[group];
	}
	return {
		nodes: decodeNodes(table),
		groups: { count, node, firstCell, account: table.group_account, samples: table.group_samples },
		cells: { step: table.cell_step, samples: table.cell_samples },
		hidden: [0, ...table.hidden],
		threshold: table.threshold[0],
	};
}

/** The schedule tells when a domain waited. Without it there is only Xen's total for each second. */
const listWaits = () => data.thieves?.filter(({ name }) => name !== "[cap]") ??
	[...data.series].map(([domain, series]) => ({ domain, values: series[WAITING] }));

/** A domain's samples of waits share its waiting as its others share its running. They get a number of their own. */
function addWaitSeries(waits) {
	const numberOf = domain => data.domains.count + domain, { accounts } = data;

	waits.domain.forEach((domain, i) =>
		data.sources.set(numberOf(domain), { [WEIGHT]: decodeSeries(waits.weights, i, 1), [SAMPLED]: new Float64Array(profile.slices) }));
	for (const { domain, values } of listWaits().filter(row => data.sources.has(numberOf(row.domain))))
		values.forEach((value, slice) => { data.sources.get(numberOf(domain))[SAMPLED][slice] += value; });
	accounts.sampled_in = Int32Array.from(accounts.sampled_in, (source, account) =>
		CHARGES[accounts.charge[account]] === "waiting" ? numberOf(accounts.domain[account]) : source);
	for (let account = 0; account < accounts.count; account++)
		if (!accounts.samples[account] && !data.unsampled.has(account))
			data.unsampled.set(account, new Float64Array(profile.slices));
}

async function loadData() {
	const { functions, images, domains, accounts, whole, sliced, series, unsampled, thieves, gaps, hosts, waits } = await decodeTables();
	const fromOne = (first, column) => [first, ...column ?? []];

	data.functions = {
		count: functions.kind.length + 1,
		name: fromOne("all", functions.name),
		kind: Uint8Array.from(fromOne(DOMAIN, functions.kind)),
		image: fromOne(-1, functions.image).map(image => images.name[image] ?? ""),
	};
	data.domains = {
		count: domains.name.length + 1,
		name: fromOne("", domains.name),
		isLeftOut: fromOne(1, domains.is_left_out),
		isUnsurveyed: fromOne(0, domains.is_unsurveyed),
		knownStates: fromOne(0, domains.known_states),
	};
	data.accounts = { ...accounts, count: accounts.layer.length };
	data.accounts.perSample = Float64Array.from(accounts.value, (value, i) =>
		accounts.samples[i] && value / accounts.samples[i] * (comparison?.scales[accounts.side[i]] ?? 1));
	data.whole = decodeStacks(whole);
	data.sliced = sliced ? decodeStacks(sliced) : data.whole;
	data.series = new Map(Array.from(series?.domain ?? [], (domain, i) => [domain, d3.range(SAMPLED + 1).map(kind =>
		decodeSeries(series.values, i * (SAMPLED + 1) + kind, kind === WEIGHT ? 1 : profile.series_unit))]));
	data.sources = new Map(data.series); // by an account's sampled_in
	data.unsampled = new Map();
	unsampled?.account.forEach((account, i) => data.unsampled.set(account, decodeSeries(unsampled.values, i, profile.unsampled_unit)
		.map((value, slice) => value + (data.unsampled.get(account)?.[slice] ?? 0))));
	data.hosts = hosts?.name ?? [""];
	data.gaps = Array.from(gaps?.host ?? [], (host, i) =>
		({ host, reason: gaps.reason[i], range: [gaps.from_us[i], gaps.to_us[i]].map(us => us / 1e6 / profile.length_s * profile.slices) }));
	data.thieves = thieves && Array.from(thieves.domain, (domain, i) =>
		({ domain, name: thieves.name[i], values: decodeSeries(thieves.values, i, profile.series_unit) }));
	if (waits)
		addWaitSeries(waits);
}
