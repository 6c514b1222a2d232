// SPDX-License-Identifier: GPL-3.0-or-later
// The overview and the bill. Names only ever become text nodes.

/** [domain, parts] pairs: the busiest first, and the host last. Domain 0 is none. */
function sumByDomain(selection, domainOf, parts, nrParts) {
	const sums = new Map();

	// A guest that slept or was paused throughout should still be seen.
	for (const [domain, sum] of selection.sums)
		if (domain !== profile.host_domain && !profile.left_out.includes(domain) && existed(sum))
			sums.set(domain, new Float64Array(nrParts));
	for (let i = 0; i < groups.count; i++) {
		const domain = selection.value[i] && domainOf(i);

		if (!domain)
			continue;
		if (!sums.has(domain))
			sums.set(domain, new Float64Array(nrParts));
		sums.get(domain)[parts[i]] += selection.value[i];
	}
	const rank = ([domain, values]) => domain === profile.host_domain ? -1 : d3.sum(values);
	return [...sums].sort((a, b) => rank(b) - rank(a));
}

const existed = sum => d3.sum(sum.slice(0, STATES.length));

/** A state's share of the time that a domain's vCPUs existed. */
function describeState(domain, sum, state) {
	if (domain === profile.host_domain)
		return "–";
	if (!sum || !existed(sum) || profile.domains[domain - 1][STATES[state] + "_ms"] === null)
		return "unknown";
	return formatPercent(sum[state], existed(sum));
}

function addCell(row, value, total, colour) {
	const cell = row.append("td");

	if (!value)
		return cell.text("–");
	cell.text(formatPercent(value, total) + " ").append("span").text(formatValue(value));
	return cell.style("background", Object.assign(d3.rgb(colour), { opacity: 0.1 + 0.8 * Math.sqrt(value / total) }));
}

/** `unseen` is the part that the source cannot see, if any. */
function drawTable(id, selection, { domainOf, parts, names, colours, unseen, states }) {
	const sums = sumByDomain(selection, domainOf, parts, names.length);
	const table = d3.select(id).text(""), total = d3.sum(sums, ([, values]) => d3.sum(values));
	const shown = d3.range(names.length).filter(part =>
		part === unseen || sums.some(([, values]) => values[part]));
	const heading = table.append("tr");

	for (const name of ["domain", ...shown.map(part => names[part]), "total"])
		heading.append("th").text(name);
	for (const state of states)
		heading.append("th").text(STATES[state]).attr("title", "Of the time that its vCPUs existed");
	for (const [domain, values] of sums) {
		const row = table.append("tr");

		row.append("td").text(domainName(domain)).attr("title", domainName(domain));
		for (const part of shown) {
			const cell = addCell(row, values[part], total, colours[part]);
			if (part === unseen && !values[part])
				cell.text("unobserved");
		}
		addCell(row, d3.sum(values), total, COLOURS[PROCESS]);
		for (const state of states)
			row.append("td").text(describeState(domain, selection.sums.get(domain), state));
	}
}

function drawTables(selection) {
	drawTable("#overview", selection, {
		domainOf: group => groups.node[group] && groups.domain[group],
		parts: groups.layer,
		names: LAYERS,
		colours: COLOURS,
		unseen: profile.xen_observed ? null : XEN,
		states: d3.range(STATES.length).filter(state => profile.known_states & 1 << state),
	});
	drawTable("#bill", selection, {
		domainOf: group => groups.payer[group],
		parts: groups.charge,
		names: CHARGES,
		colours: [2, XEN, 1, IDLE, DOMAIN].map(kind => COLOURS[kind]),
		unseen: profile.xen_observed ? null : CHARGES.indexOf("Xen for it"),
		states: [],
	});
}
