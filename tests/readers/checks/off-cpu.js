// SPDX-License-Identifier: GPL-3.0-or-later
// Pages of time off the CPU.
const { deepEqual, equal, match, ok } = require("assert").strict;
const { figuresIn, xenprof } = require("../page");
const { example, pageOf } = require("./inputs");

const recording = () => example("waits,off-cpu");

/** Each innermost frame's time in the page, against the folded export's. */
async function compareLeaves(page, ...options) {
	const expected = new Map(), rows = await page.table("functions");

	for (const line of xenprof("export", recording(), "-f", "folded", ...options).trim().split("\n")) {
		const [, name, us] = /([^;]*) (\d+)$/.exec(line);

		expected.set(name, (expected.get(name) ?? 0) + us / 1000);
	}
	for (const name of new Set([...expected.keys(), ...rows.map(row => row.function)])) {
		const shown = figuresIn(rows.find(row => row.function === name)?.own).amount, ms = expected.get(name) ?? 0;

		ok(Math.abs(shown - ms) <= 1 + ms / 100, `${options}: ${name} has ${shown} ms, not ${ms}`);
	}
}

module.exports = [{
	name: "a wall-clock page says so, splits each domain by state, and has unknown for threads that it lacks",
	async run(page) {
		await page.open(pageOf(recording(), "--wall-clock"));
		const [web, db] = [await page.row("bill", "web"), await page.row("bill", "db")];

		match(await page.text("#overview .caption"), /^Percent of [\d,]+ wall-clock ms/);
		deepEqual([figuresIn(web["blocked threads"]).amount, figuresIn(db.waiting).amount, db["blocked threads"]], [500, 800, "unknown"]);
		match(await page.hover(await page.frame("[blocked]")), /uninterruptible sleep[^]*500 wall-clock ms$/);
		equal(await page.text("#timeline-legend button"), "on a CPU|waiting|capped|blocked threads");
	},
}, {
	name: "pages off the CPU have the folded export's times, in any range",
	isSlow: true,
	async run(page) {
		for (const kind of ["--waiting", "--blocked", "--wall-clock"])
			for (const time of ["", "0-1", "1-3", "2-4"].filter(range => range !== "0-1" || kind !== "--blocked")) {
				await page.open(pageOf(recording(), kind), time && `time=${time}`);
				await compareLeaves(page, kind, ...time ? [`--time=${time}`] : []);
			}
	},
}];
