// SPDX-License-Identifier: GPL-3.0-or-later
// The overview and the bill. Names only ever become text nodes.

/** [domain, parts] pairs: the busiest first, and the host last. */
function sumByDomain(selection, domains, parts, nrParts) {
	const sums = new Map();

	profile.domains.forEach((domain, i) => {
		if (domain.blocked_ms && !profile.filtered)
			sums.set(i + 1, new Float64Array(nrParts));
	});
	for (let i = 0; i < groups.count; i++) {
		if (!sums.has(domains[i]))
			sums.set(domains[i], new Float64Array(nrParts));
		sums.get(domains[i])[parts[i]] += selection.value[i];
	}
	const rank = ([domain, values]) => domain === profile.host_domain ? -1 : d3.sum(values);
	return [...sums].sort((a, b) => rank(b) - rank(a));
}

function addCell(row, value, total, colour) {
	const cell = row.append("td");

	if (!value)
		return cell.text("–");
	cell.text(formatPercent(value, total) + " ").append("span").text(formatValue(value));
	return cell.style("background", Object.assign(d3.rgb(colour), { opacity: 0.1 + 0.8 * Math.sqrt(value / total) }));
}

function drawTable(id, sums, total, names, colours, unseen, extra) {
	const table = d3.select(id).text("");
	const shown = d3.range(names.length).filter(part =>
		part === unseen || sums.some(([, values]) => values[part]));

	table.append("tr").selectAll("th")
		.data(["domain", ...shown.map(part => names[part]), "total", ...extra])
		.join("th").text(name => name)
		.attr("title", name => extra.includes(name) ? "Of its vCPUs' time, in the whole recording" : null);
	for (const [domain, values] of sums) {
		const row = table.append("tr"), info = profile.domains[domain - 1];

		row.append("td").text(domainName(domain)).attr("title", domainName(domain));
		for (const part of shown) {
			const cell = addCell(row, values[part], total, colours[part]);
			if (part === unseen && !values[part])
				cell.text("unobserved");
		}
		addCell(row, d3.sum(values), total, COLOURS[PROCESS]);
		for (const state of extra) {
			const all = domain !== profile.host_domain && info.running_ms + info.waiting_ms + info.blocked_ms;
			row.append("td").text(all ? formatPercent(info[state + "_ms"], all) : "–");
		}
	}
}

function drawTables(selection) {
	const states = profile.domains.some(domain => domain.mode === "host") ? ["waiting", "blocked"] : [];

	drawTable("#overview", sumByDomain(selection, groups.domain, groups.layer, LAYERS.length),
		selection.total, LAYERS, COLOURS, profile.xen_observed ? -1 : XEN, states);
	drawTable("#bill", sumByDomain(selection, groups.payer, groups.charge, CHARGES.length),
		selection.total, CHARGES, [2, XEN, 1, IDLE, DOMAIN].map(kind => COLOURS[kind]), -1, []);
}
