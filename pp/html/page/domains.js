// SPDX-License-Identifier: GPL-3.0-or-later
// The tables whose rows are filters: hosts, domains, the bill, processes and layers.

const ALL = 0; // as a domain, the row of totals

const domainName = domain => domain === ALL ? "total" : data.domains.name[domain];
const chooseDomain = (domain, event) => go({ domain: domain === ALL ? [] : toggled(view.domain, domainName(domain), event) });
const isChosenDomain = domain => domain !== ALL && view.domain.includes(domainName(domain));
const domainRows = { keyOfRow: String, isChosen: isChosenDomain, onClick: chooseDomain };

/** By domain, its vCPUs' time in each state within the range. */
function sumStates() {
	const range = view.time ?? [0, profile.slices];

	return new Map([...data.series].filter(([domain]) => domain !== profile.host_domain && !data.domains.isLeftOut[domain])
		.map(([domain, series]) => [domain, STATES.map((_, state) => sumOver(series[state], ...range))]));
}

function stateColumn(state, states) {
	const isKnown = domain => d3.sum(states.get(domain) ?? []) && data.domains.knownStates[domain] & 1 << state;
	const shareOf = domain => isKnown(domain) ? states.get(domain)[state] / d3.sum(states.get(domain)) : -1;

	return {
		name: STATES[state], width: 54, rank: shareOf,
		help: `${TERMS[STATES[state]]} The percentage is of the time that all its vCPUs existed in the range, whatever the other filters.`,
		fill(cell, domain) {
			if (domain === ALL || domain === profile.host_domain)
				cell.text("–").classed("empty", true);
			else
				cell.text(isKnown(domain) ? formatPercent(shareOf(domain), 1) : "unknown");
		},
	};
}

/** A column that has `word`, and not a dash, where nothing is known. */
function markUnseen(column, word, isUnseen) {
	return { ...column, fill: (cell, row, key) => isUnseen(row) ? cell.text(word) : column.fill(cell, row, key) };
}

/** A row for each domain and a column for each of `names`. An account has the `owners` and `parts` that place it. */
function drawDomainTable(id, selection, { owners, parts, names, colourOf, ignored, unseen, states, moreColumns, onCell }) {
	const width = names.length + 1, ALL_PARTS = names.length, count = data.domains.count;
	const sums = selection.sum(ignored, (count + 1) * width, (_, account) => (owners[account] || count) * width + parts[account]);

	for (let domain = count - 1; domain >= ALL; domain--)
		for (let part = 0; part < width; part++) {
			if (part < ALL_PARTS && domain !== ALL)
				sums.add(domain * width + ALL_PARTS, sums, domain * width + part);
			if (domain !== ALL)
				sums.add(part, sums, domain * width + part);
		}
	const whole = sums.at(ALL_PARTS), amountIn = part => domain => sums.at(domain * width + part);
	const uncertainRows = new Set(owners.filter((_, account) => selection.isUncertain[account]));
	const isLowerBound = domain => domain === ALL ? uncertainRows.size > 0 : uncertainRows.has(domain);
	const isUsed = part => part === unseen?.part || parts.some((its, account) => its === part && data.accounts.value[account]);
	const partColumn = part => {
		const column = shareColumn({ name: names[part], help: TERMS[names[part]], amountOf: amountIn(part), whole, colour: colourOf(part),
			isLowerBound, onClick: onCell && (domain => onCell(domain, part)) });

		return part === unseen?.part ? markUnseen(column, unseen.word, domain => !amountIn(part)(domain).value && unseen.isIn(domain)) : column;
	};
	// A guest that slept or was paused throughout should still be seen.
	const existed = domain => !splitsDomains() && !isOutsideZoom(domain) && d3.sum(states.get(domain) ?? []);
	const total = shareColumn({ name: "total", help: "All of the columns to its left.", amountOf: amountIn(ALL_PARTS), whole, colour: "process", isLowerBound });
	const nameWidth = Math.min(Math.max(84, 7.5 * d3.max(data.domains.name, name => name.length)), 200);

	drawTable(id, {
		...domainRows, last: ALL, order: "-total", caption: describeWhole(whole, ignored & ~BY.zoom),
		isPinned: domain => domain === profile.host_domain || isChosenDomain(domain),
		rows: d3.range(1, count).filter(domain => sums.value(domain * width + ALL_PARTS) || existed(domain) || uncertainRows.has(domain)),
		columns: [{ ...nameColumn("domain", TERMS.domain, domainName), width: nameWidth },
			...d3.range(ALL_PARTS).filter(isUsed).map(partColumn),
			{ ...total, rank: domain => domain === profile.host_domain ? -1 : total.rank(domain) }, ...moreColumns],
	});
}

function chooseCell(domain, layer) {
	const chosen = { domain: domain === ALL ? [] : [domainName(domain)], layer: [LAYERS[layer]] };

	go(addressOf({ ...view, ...chosen }) === addressOf(view) ? { domain: [], layer: [] } : chosen);
}

function drawOverviewAndBill(selection) {
	const states = sumStates(), { accounts } = data, { isUnsurveyed } = data.domains;
	const unseenXen = part => profile.sees_xen ? null : { part, word: "unobserved", isIn: () => true };
	const unseenThreads = isUnsurveyed.includes(1) ? { part: CHARGES.indexOf("blocked threads"), word: "unknown", isIn: domain => isUnsurveyed[domain] } : null;

	drawDomainTable("overview", selection, {
		owners: accounts.domain.map(domain => data.domains.isLeftOut[domain] ? 0 : domain), parts: accounts.layer, names: LAYERS,
		colourOf: layer => LAYERS[layer], ignored: BY.domain | BY.layer | BY.idle, unseen: unseenXen(XEN), states,
		moreColumns: [...STATES.keys()].filter(state => profile.known_states & 1 << state).map(state => stateColumn(state, states)),
		onCell: chooseCell,
	});
	// The bill of a domain that is zoomed to has the work that others did for it.
	const isOfDomain = view.zoom.length === 1;

	drawDomainTable("bill", selection, {
		owners: accounts.payer.map(payer => isOfDomain && isOutsideZoom(payer) ? 0 : payer), parts: accounts.charge, names: CHARGES,
		colourOf: charge => (isOffCpu ? CHARGES.map(name => name === "waiting" ? "waits" : name) : ["user", "xen", "kernel", "idle", "domain"])[charge],
		ignored: BY.domain | BY.idle | BY.export | (isOfDomain ? BY.zoom : 0),
		unseen: isOffCpu ? unseenThreads : unseenXen(CHARGES.indexOf("Xen for it")), states, moreColumns: [],
	});
}

/** A table with a row for each value of the filter `name`. `sums` is by row. */
function drawFilterTable(id, name, sums, count, nameOf, { isLowerBound, moreColumns = [] } = {}) {
	const rows = d3.range(count).filter(row => sums.value(row)), whole = addAmounts(rows.map(row => sums.at(row)));

	drawTable(id, {
		rows, order: largestFirst("time"), caption: describeWhole(whole, BY[name]), keyOfRow: String,
		isChosen: row => view[name].includes(nameOf(row)),
		onClick: (row, event) => go({ [name]: toggled(view[name], nameOf(row), event) }),
		columns: [nameColumn(name, TERMS[name], nameOf), ...moreColumns, ...amountColumns({
			name: "time", help: `All that was sampled in the ${name}.`, amountOf: row => sums.at(row), whole, colour: "process", isLowerBound })],
	});
}

function drawProcesses(selection) {
	const { count, kind } = data.functions, { process } = selection.nodes, SEVERAL = -1, domainOf = new Int32Array(count);
	const sums = selection.sum(BY.process, count, (node, account) => {
		const fn = process[node], domain = data.accounts.domain[account];

		domainOf[fn] = !domainOf[fn] || domainOf[fn] === domain ? domain : SEVERAL;
		return fn;
	});
	const merged = kind.indexOf(MERGED);

	drawFilterTable("processes", "process", sums, count, processName, {
		isLowerBound: fn => merged > 0 && fn !== merged && sums.value(merged) > 0 && (!fn || selection.hides(fn, HIDDEN_TOTAL)),
		moreColumns: [{ ...nameColumn("domain", TERMS.domain, fn => domainOf[fn] === SEVERAL ? "several" : domainName(domainOf[fn])), width: 80 }],
	});
}

/** A table whose rows are the values of the accounts' column `name`. */
function drawAccountTable(selection, id, name, names) {
	const column = data.accounts[name], sums = selection.sum(BY[name], names.length, (_, account) => column[account]);
	const uncertainRows = new Set(column.filter((_, account) => selection.isUncertain[account]));

	drawFilterTable(id, name, sums, names.length, row => names[row], { isLowerBound: row => uncertainRows.has(row) });
}

function drawChangedDomainsAndLayers(selection) {
	drawAccountTable(selection, "overview", "domain", data.domains.name);
	drawAccountTable(selection, "layers", "layer", LAYERS);
}
