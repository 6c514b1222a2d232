// SPDX-License-Identifier: GPL-3.0-or-later
// Who kept each domain from a CPU.

const THIEF_TERMS = {
	"[own vCPUs]": "Another vCPU of the same domain had the CPU.",
	"[cap]": "It was over its cap.",
	"[unknown]": "The schedule of that time was lost.",
	"[others]": "Lesser thieves, joined to keep the page small.",
	Xen: "No vCPU had the CPU: Xen was waking it, or running tasklets.",
};
const THIEVES_IN_TOOLTIP = 3;

const formatWait = ns => `${formatNumber(ns / (usesSeconds() ? 1e9 : 1e6))} ${usesSeconds() ? "s" : "ms"}`;

/** The rows that pass `isWanted`, each with its time in `range`, or in all if that is null. */
function sumThieves(range, isWanted) {
	return data.thieves.filter(isWanted).map(row => ({ ...row, value: sumOver(row.values, ...range ?? [0, profile.slices]) }))
		.filter(row => row.value);
}

/** Lines for the tooltip of a lane. */
function describeThieves(domain, slice) {
	if (!data.thieves)
		return [];
	const byName = new Map(), isInLane = row => domain === ALL ? !view.domain.length || isChosenDomain(row.domain) : row.domain === domain;

	for (const { name, value } of sumThieves([slice, slice + 1], row => isInLane(row) && !isOutsideZoom(row.domain)))
		byName.set(name, (byName.get(name) ?? 0) + value);
	const all = d3.sum([...byName.values()]);

	return all ? [`Kept from a CPU for ${formatWait(all)}, by`, ...[...byName].sort((a, b) => b[1] - a[1]).slice(0, THIEVES_IN_TOOLTIP)
		.map(([name, value]) => `    ${name}: ${formatPercent(value, all)} of that`)] : [];
}

function drawThieves() {
	const isDomain = name => data.domains.name.includes(name);
	const all = sumThieves(view.time, row => !isOutsideZoom(row.domain)), waited = new Float64Array(data.domains.count);

	for (const { domain, value } of all)
		waited[domain] += value;
	drawTable("thieves", {
		rows: all.filter(row => !view.domain.length || isChosenDomain(row.domain) || view.domain.includes(row.name)),
		order: "-time", keyOfRow: row => `${row.domain} ${row.name}`, isChosen: () => false,
		onClick: row => go({ domain: [isDomain(row.name) ? row.name : domainName(row.domain)], zoom: [] }),
		caption: `Percent of each domain's waiting${view.host.length ? " on all hosts" : ""}${view.time ? `, ${formatRange(view.time)}` : ""}.`,
		empty: "Nobody waited.",
		columns: [
			{ ...nameColumn("domain", "The domain that had work but no CPU.", row => domainName(row.domain)), width: 90 },
			{ name: "thief", help: "Who had the CPU meanwhile. Choose a row to see what the thief ran.", width: 90, isText: true, rank: row => row.name,
				fill: (cell, { name }) => cell.text(name).attr("data-help", Object.hasOwn(THIEF_TERMS, name) ? THIEF_TERMS[name] : name) },
			{ name: "time", help: "How long its vCPUs waited for this thief, whatever the filters on stacks.", width: 115, rank: row => row.value,
				fill: (cell, { domain, value }) => cell.text(formatPercent(value, waited[domain]) + " ").append("span").text(formatWait(value)) },
		],
	});
}
