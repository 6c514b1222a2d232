// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: figures.js SEARCH <CASES. A case is a line NAME|TOLERANCE|RECORDING|FILTERS[|FILTERS...].
// For each set of filters, it exports a page, drags ranges in it, and prints after NAME each figure
// that is not what `xenprof report` gives. TOLERANCE is in percentage points.
const { readFileSync } = require("fs");
const { Page, figuresIn, report, sum, xenprof } = require("./page");

const search = process.argv[2];
const RANGES = [null, [0, 0.5], [0.5, 1], [0.3, 0.65]];
const CHARGES = { own: "own_ms", "Xen for it": "xen_ms", backends: "backend_ms", idle: "idle_ms", shared: "shared_ms" };
const STATES = ["running", "waiting", "blocked", "offline", "unknown"];
let tolerance, recording, compared; // of the case in hand
let complaints = [], pages = 0;

/** The percentages in the domains' rows of a table, by "ROW: COLUMN". */
const percentages = rows => new Map(rows.filter(row => row.domain !== "total").flatMap(({ domain, ...cells }) =>
	Object.entries(cells).map(([heading, text]) => [`${domain}: ${heading}`, figuresIn(text).percent])));

function expectedOverview({ rows, domains }, shown) {
	const figures = new Map();

	for (const { domain, layer, percent } of rows) {
		figures.set(`${domain}: ${layer}`, percent);
		figures.set(`${domain}: total`, (figures.get(`${domain}: total`) ?? 0) + percent);
	}
	for (const domain of domains.filter(({ name, mode }) => mode !== "host" && shown.has(`${name}: total`)))
		for (const state of STATES)
			figures.set(`${domain.name}: ${state}`, 100 * domain[state + "_ms"] / domain.existed_ms || 0);
	return figures;
}

function expectedBill({ bill }) {
	const total = sum(bill.map(row => row.total_ms));

	return new Map(bill.flatMap(row => Object.entries({ ...CHARGES, total: "total_ms" })
		.map(([name, key]) => [`${row.domain}: ${name}`, 100 * row[key] / total || 0])));
}

function compare(where, shown, expected) {
	for (const key of new Set([...shown.keys(), ...expected.keys()])) {
		compared++;
		if (!(Math.abs((shown.get(key) ?? 0) - (expected.get(key) ?? 0)) <= tolerance))
			complaints.push(`${where}: ${key} is ${shown.get(key)}, not ${expected.get(key)}`);
	}
}

/** The share of the work that has `search` in its stack. */
function expectedMatches(options) {
	const stacks = xenprof("export", recording, "-f", "folded", "--unit=time", ...options).split("\n")
		.filter(line => line && !line.includes("[idle]"));
	const time = lines => sum(lines.map(line => +line.slice(line.lastIndexOf(" "))));

	return 100 * time(stacks.filter(line => line.includes(search))) / time(stacks) || 0;
}

async function compareCase(page, filterSets) {
	for (const filters of filterSets.map(text => text.split(" ").filter(Boolean))) {
		const file = `figures-${process.pid}-${pages++}.html`;

		xenprof("export", recording, "-f", "html", "-o", file, ...filters);
		await page.open(file, `search=${encodeURIComponent(search)}`);
		for (const ends of RANGES) {
			if (ends)
				await page.drag(...ends);
			const options = ends ? [...filters.filter(option => !option.startsWith("--time")), await page.timeOption()] : filters;
			const expected = report(recording, "--by=domain,layer", ...options), rows = await page.table("overview");
			const overview = percentages(rows), unitMs = (await page.text("#overview .caption")).includes("CPU s") ? 1000 : 1;
			const ms = unitMs * figuresIn(rows.at(-1)?.total).amount;

			compare(options, overview, expectedOverview(expected, overview));
			compare(`${options} bill`, percentages(await page.table("bill")), expectedBill(expected));
			compare(options, new Map([["matches", figuresIn(await page.text("#matches")).percent]]),
				new Map([["matches", expectedMatches(options)]]));
			if (Math.abs(ms - expected.ms) > expected.ms * tolerance / 100 + unitMs)
				complaints.push(`${options}: the total is ${ms} ms, not ${expected.ms}`);
		}
	}
}

// One browser serves all cases, as starting it takes longer than most of them do.
require("./browser").withPage(async (tab, faults) => {
	for (const line of readFileSync(0, "utf8").trim().split("\n")) {
		const [name, ...fields] = line.split("|");

		[tolerance, recording, compared, complaints] = [+fields[0], fields[1], 0, []];
		await compareCase(new Page(tab), fields.slice(2));
		for (const text of [...complaints, ...faults.splice(0), compared ? "compared" : "nothing was compared"])
			console.log(`${name}|${text}`);
	}
});
