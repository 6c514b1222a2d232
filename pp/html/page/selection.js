// SPDX-License-Identifier: GPL-3.0-or-later
// What the view selects: which groups of samples pass each filter, and what they amount to.

/** The reasons for which a group is left out. A table or a graph ignores its own. */
const BY = { domain: 1, layer: 2, process: 4, zoom: 8, leaf: 16, match: 32, idle: 64, export: 128, host: 256 };
const NO_PROCESS = "[no process]";
const AMOUNT_WIDTH = comparison ? 4 : 2;

/** A list of values with their samples. In a comparison they are of both sides, and of the first. */
class Amounts {
	constructor(count) {
		this.numbers = new Float64Array(count * AMOUNT_WIDTH);
	}

	add(index, from, fromIndex) {
		for (let i = 0; i < AMOUNT_WIDTH; i++)
			this.numbers[index * AMOUNT_WIDTH + i] += from.numbers[fromIndex * AMOUNT_WIDTH + i];
	}

	set(index, value, samples, side) {
		for (let i = 0; i < (side ? 2 : AMOUNT_WIDTH); i += 2) {
			this.numbers[index * AMOUNT_WIDTH + i] = value;
			this.numbers[index * AMOUNT_WIDTH + i + 1] = samples;
		}
	}

	value(index) {
		return this.numbers[index * AMOUNT_WIDTH];
	}

	at(index) {
		const { numbers } = this, i = index * AMOUNT_WIDTH;

		return { value: numbers[i], samples: numbers[i + 1],
			before: comparison ? numbers[i + 2] : 0, samplesBefore: comparison ? numbers[i + 3] : 0 };
	}
}

const addAmounts = amounts => Object.fromEntries(["value", "samples", "before", "samplesBefore"]
	.map(name => [name, d3.sum(amounts, amount => amount[name])]));

const processName = fn => fn ? data.functions.name[fn] : NO_PROCESS;

function childOf(nodes, node, isWanted) {
	for (let child = node + 1; child < nodes.end[node]; child = nodes.end[child])
		if (isWanted(nodes.fn[child]))
			return child;
	return -1;
}

/** By node, whether it or one of its callers is among the functions that `matches` marks. */
function findMatchedNodes({ count, parent, fn }, matches) {
	const isMatched = new Uint8Array(count);

	for (let node = 1; matches && node < count; node++)
		isMatched[node] = isMatched[parent[node]] || matches[fn[node]];
	return isMatched;
}

// Each of these marks in `misses` the nodes whose own samples its filter leaves out. It also marks
// in `uncertainties` those of which a part might pass, had it not been merged.

function filterByProcess(nodes, misses, uncertainties) {
	const isChosen = data.functions.name.map((_, fn) => view.process.includes(processName(fn)));

	for (let node = 0; node < nodes.count; node++) {
		if (isChosen[nodes.process[node]])
			continue;
		misses[node] |= BY.process;
		uncertainties[node] |= data.functions.kind[nodes.process[node]] === MERGED ? BY.process : 0;
	}
}

function filterByZoom(nodes, misses, uncertainties) {
	let node = 0;

	for (const wanted of view.zoom.map(functionOf)) {
		const above = node;

		if ((node = childOf(nodes, above, fn => fn === wanted)) >= 0)
			continue;
		const merged = nodes.isMerged[above] ? above : childOf(nodes, above, fn => data.functions.kind[fn] === MERGED);

		for (let i = merged; i >= 0 && i < nodes.end[merged]; i++)
			uncertainties[i] |= BY.zoom;
		break;
	}
	for (let i = 0; i < nodes.count; i++)
		misses[i] |= node >= 0 && i >= node && i < nodes.end[node] ? 0 : BY.zoom;
}

function filterByLeaf(nodes, misses, uncertainties, hidden) {
	const path = view.leaf.map(functionOf);

	for (let node = 0; node < nodes.count; node++) {
		let at = node, depth = 0;

		for (; depth < path.length && nodes.fn[at] === path[depth]; depth++)
			at = nodes.parent[at];
		if (depth === path.length)
			continue;
		misses[node] |= BY.leaf;
		if (data.functions.kind[nodes.fn[at]] === MERGED && (depth || path[0] < 0 || hidden[path[0]] & HIDDEN_OWN))
			uncertainties[node] |= BY.leaf;
	}
}

function filterByMatch(nodes, misses, uncertainties, isMatched) {
	for (let node = 0; node < nodes.count; node++) {
		misses[node] |= isMatched[node] ? 0 : BY.match;
		uncertainties[node] |= !isMatched[node] && nodes.isMerged[node] ? BY.match : 0;
	}
}

function filterAccounts() {
	const isChosen = data.domains.name.map(name => !view.domain.length || view.domain.includes(name));
	const hidesIdle = !view.idle && !view.layer.includes("idle");

	return Uint16Array.from(data.accounts.layer, (layer, account) =>
		(!view.host.length || view.host.includes(data.hosts[data.accounts.host[account]]) ? 0 : BY.host) |
		(isChosen[data.accounts.domain[account]] ? 0 : BY.domain) |
		(!view.layer.length || view.layer.includes(LAYERS[layer]) ? 0 : BY.layer) |
		(layer === IDLE && hidesIdle ? BY.idle : 0));
}

/** `misses` is by group. `uncertainties` and `isMatched` are by node. */
function filterStacks({ nodes, groups, hidden }, matches) {
	const byAccount = filterAccounts(), byNode = new Uint8Array(nodes.count), uncertainties = new Uint8Array(nodes.count);
	const isMatched = findMatchedNodes(nodes, matches), misses = new Uint16Array(groups.count);

	byNode[0] = BY.export;
	if (view.process.length)
		filterByProcess(nodes, byNode, uncertainties);
	if (view.zoom.length)
		filterByZoom(nodes, byNode, uncertainties);
	if (view.leaf.length)
		filterByLeaf(nodes, byNode, uncertainties, hidden);
	if (view.only && matches)
		filterByMatch(nodes, byNode, uncertainties, isMatched);
	for (let group = 0; group < groups.count; group++)
		misses[group] = byAccount[groups.account[group]] | byNode[groups.node[group]];
	return { misses, uncertainties, isMatched };
}

function sumOver(values, from, to) {
	let sum = 0;

	for (let slice = from; slice < to; slice++)
		sum += values[slice];
	return Math.max(0, sum);
}

/**
 * As with --time, a domain's samples share the time that it ran for in a range. `scale` is what
 * that makes of their usual value, and `unseen` is the time if there are none.
 */
function shareTime(domain, from, to) {
	const series = data.sources.get(domain);

	if (!series || domain === profile.host_domain || !profile.is_timed)
		return { scale: 1, unseen: 0 };
	series.perWeight ??= d3.sum(series[SAMPLED]) / d3.sum(series[WEIGHT]);
	const weight = sumOver(series[WEIGHT], from, to), sampled = sumOver(series[SAMPLED], from, to);

	return { scale: weight && series.perWeight ? sampled / weight / series.perWeight : 1, unseen: weight ? 0 : sampled };
}

const sourceOf = account => data.accounts.sampled_in[account] || data.accounts.domain[account];

/** By source, the one account to which its unseen time is added. */
const unobservedAccounts = once(() => new Map([...data.unsampled.keys()].filter(account => data.accounts.layer[account] === UNOBSERVED)
	.map(account => [sourceOf(account), account])));
const takesUnseen = account => unobservedAccounts().get(sourceOf(account)) === account;

/** By account, the time without samples in a range. `shares` is shareTime() by domain. */
function sumUnsampled(from, to, shares) {
	const sums = new Float64Array(data.accounts.count);

	for (const [account, values] of data.unsampled)
		sums[account] = sumOver(values, from, to) + (takesUnseen(account) ? shares[sourceOf(account)].unseen : 0);
	return sums;
}

function countInRange({ groups, cells }, group, from, to) {
	let samples = 0;

	for (let cell = groups.firstCell[group], slice = 0; cell < groups.firstCell[group + 1]; cell++) {
		if ((slice += cells.step[cell]) >= to)
			break;
		samples += slice >= from ? cells.samples[cell] : 0;
	}
	return samples;
}

function measureGroups(stacks, range) {
	const { groups } = stacks, { accounts } = data, amounts = new Amounts(groups.count);
	const shares = range && d3.range(2 * data.domains.count).map(domain => shareTime(domain, ...range));
	const unsampled = range ? sumUnsampled(...range, shares) : accounts.value;

	for (let group = 0; group < groups.count; group++) {
		const account = groups.account[group];
		const samples = range ? countInRange(stacks, group, range[0], range[1]) : groups.samples[group];
		const value = samples * accounts.perSample[account] * (range ? shares[accounts.sampled_in[account]].scale : 1);

		amounts.set(group, accounts.samples[account] ? value : unsampled[account], samples, accounts.side[account]);
	}
	return amounts;
}

/** `compute`, run again only when its first argument changes. */
function cached(compute) {
	let lastKey, result;

	return (key, ...rest) => {
		const text = JSON.stringify(key);

		if (text !== lastKey)
			[lastKey, result] = [text, compute(key, ...rest)];
		return result;
	};
}

function once(compute) {
	let result;

	return () => result ??= compute();
}

const measureRange = cached((range, stacks) => measureGroups(stacks, range));

class Selection {
	/** `matches` marks the functions that the search finds, or is null. */
	constructor(matches) {
		const stacks = view.time ? data.sliced : data.whole;

		Object.assign(this, stacks, filterStacks(stacks, matches), { matches, amounts: measureRange(view.time, stacks) });
		// 0 is plain, 1 has a match, and 2 is added if it is merged.
		const sums = this.sum(0, 4, node => this.isMatched[node] + 2 * this.nodes.isMerged[node]);

		this.total = addAmounts(d3.range(4).map(i => sums.at(i)));
		this.matched = addAmounts([sums.at(1), sums.at(3)]);
		this.merged = sums.value(2) + sums.value(3);
		this.mayHideMatches = sums.value(2) > 0;
		this.findUncertain();
	}

	/** What a filter left out only because it was merged: `uncertain` in all, and `isUncertain` by account. */
	findUncertain() {
		const { groups, misses, uncertainties, amounts } = this, BY_ACCOUNT = BY.host | BY.domain | BY.layer | BY.idle;

		this.uncertain = 0;
		this.isUncertain = new Uint8Array(data.accounts.count);
		for (let group = 0; this.threshold && group < groups.count; group++) {
			const byStack = misses[group] & ~BY_ACCOUNT;

			if (!byStack || byStack & ~uncertainties[groups.node[group]] || !amounts.value(group))
				continue;
			this.isUncertain[groups.account[group]] = 1;
			this.uncertain += misses[group] & BY_ACCOUNT ? 0 : amounts.value(group);
		}
	}

	/** The amounts by `indexOf(node, account)`, which is below `count`, whatever the filters in `ignored`. */
	sum(ignored, count, indexOf) {
		const { groups, misses, amounts } = this, sums = new Amounts(count);

		for (let group = 0; group < groups.count; group++)
			if (!(misses[group] & ~ignored))
				sums.add(indexOf(groups.node[group], groups.account[group]), amounts, group);
		return sums;
	}

	/** By node, what was sampled in it, and in or below it. */
	sumNodes(ignored) {
		const { count, parent } = this.nodes;

		this.nodeSums ??= new Map();
		if (!this.nodeSums.has(ignored)) {
			const own = this.sum(ignored, count, node => node), total = new Amounts(count);

			total.numbers.set(own.numbers);
			for (let node = count - 1; node; node--)
				total.add(parent[node], total, node);
			this.nodeSums.set(ignored, { own, total });
		}
		return this.nodeSums.get(ignored);
	}

	/** Whether merging may have taken some of a function's own time, its total or its callers. */
	hides(fn, part) {
		return this.merged + this.uncertain > 0 && (this.hidden[fn] & part) > 0;
	}
}

/** Whether the view picks parts of domains, to which their vCPUs' states do not apply. */
const splitsDomains = () => Boolean(view.host.length || view.process.length || view.zoom.length > 1 || view.leaf.length || (view.only && view.search));
const isOutsideZoom = domain => view.zoom.length > 0 && nameInKey(view.zoom[0]) !== data.domains.name[domain];
