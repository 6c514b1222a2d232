// SPDX-License-Identifier: GPL-3.0-or-later
// A page that was merged to fit shows no wrong number, and says what it merged.
const { deepEqual, equal, match, ok } = require("assert").strict;
const { statSync } = require("fs");
const { figuresIn, report, sum, xenprof } = require("../page");
const { busyHost, pageOf } = require("./inputs");

const WORK = "--layer=xen,kernel,user", GUEST = "guest7";
const large = () => process.env.LARGE_RECORDING ?? busyHost("large.data", 10000000, 1000, 600);
const answers = new Map();

/** The report's rows. Each reading of a large recording is slow. */
function rowsOf(...options) {
	if (!answers.has(`${options}`))
		answers.set(`${options}`, report(large(), ...options).rows);
	return answers.get(`${options}`);
}

/** Fails unless a cell shows `ms`, or marks itself as less. Returns whether it did that. */
function checkCell(text, ms, slack) {
	const { amount, isLowerBound } = figuresIn(text), seconds = ms / 1000;
	const rounding = (seconds < 10 ? 0.05 * 10 ** Math.floor(Math.log10(seconds)) : 0.5) * 1.01 + slack * seconds;

	ok(amount <= seconds + rounding && (isLowerBound || amount >= seconds - rounding), `${text} is not ${seconds} s`);
	return isLowerBound;
}

/** `slack` allows for the page's own estimate of a range's ends. */
async function checkFunctions(page, options, slack) {
	const graph = rowsOf(...options, WORK, "--call-graph"), marks = new Set();

	for (const order of ["-own", "-total", "own"]) {
		await page.visit(`${(await page.address()).replace(/&sort-functions=.*/, "")}&sort-functions=${order}`);
		for (const row of (await page.table("functions")).filter(row => row.function !== "[merged]"))
			for (const [heading, relation] of [["own", "self"], ["total", "total"]])
				marks.add(checkCell(row[heading], sum(graph.filter(its => its.function === row.function && its.relation === relation).map(its => its.ms)), slack));
	}
	deepEqual(marks, new Set([true, false]));
	await page.visit(`${(await page.address()).replace(/&sort-functions=.*/, "")}&sort-functions=-total`);
	for (const { function: name } of (await page.table("functions")).filter(row => row.function !== "[merged]").slice(0, 6)) {
		await page.click("#functions button", name);
		for (const relation of ["caller", "callee"])
			for (const row of (await page.table(`${relation}s`)).filter(its => its[relation].includes("function_")))
				checkCell(row.time, sum(graph.filter(its => its.function === name && its.relation === relation && its.symbol === row[relation])
					.map(its => its.ms)), slack);
	}
}

module.exports = [{
	name: "a large page says what it merged, and its domains are exact",
	isSlow: true,
	async run(page) {
		const rows = rowsOf("--by=domain");

		await page.load(pageOf(large()));
		ok(statSync(pageOf(large())).size < 15e6);
		match(await page.text("#summary div"), /Merged: .* frames of under \d+ samples.*once a range of time is chosen.*--domain, --time/);
		match(await page.text("#merging"), /^[\d.]+% of this selection is in \[merged\] frames/);
		await page.click("#overview .note button");
		const shown = (await page.table("overview")).slice(0, -1);

		equal(shown.length, 251);
		for (const row of shown)
			equal(checkCell(row.total, rows.find(({ domain }) => domain === row.domain).ms, 0), false);
	},
}, {
	name: "its functions are exact or marked as lower bounds, in all and in a range",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(large()), `domain=${GUEST}`);
		await checkFunctions(page, [`--domain=${GUEST}`], 0);
		await page.drag(0.2, 0.7);
		await checkFunctions(page, [`--domain=${GUEST}`, await page.timeOption()], 0.03);
	},
}, {
	name: "a zoom into what was merged is not shown as nothing",
	isSlow: true,
	async run(page) {
		const stacks = xenprof("export", large(), "-f", "folded", `--domain=${GUEST}`).split("\n").filter(line => line.endsWith(" 1"));
		const deepest = stacks.map(line => line.slice(0, -2).split(";")).sort((a, b) => b.length - a.length)[0];

		await page.open(pageOf(large()), deepest.map(name => `zoom=${name}`).join("&"));
		match(await page.text("#merging"), /^Incomplete: up to [\d.]+ CPU s more may belong here/);
		match(await page.text("#timeline-caption"), /^At least/);
	},
}, {
	name: "a spike in one of 1,000 guests is found and named",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(large()));
		await page.drag(0.74, 0.8);
		await page.click("#overview tbody button", "guest999");
		const [hottest] = rowsOf("--domain=guest999", await page.timeOption(), "--by=symbol"), [row] = await page.table("functions");

		equal(row.function, hottest.symbol);
		checkCell(row.own, hottest.ms, 0.03);
		ok(hottest.percent > 50 && Math.abs(figuresIn(row.own).percent - hottest.percent) < 0.5);
	},
}];
