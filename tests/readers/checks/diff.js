// SPDX-License-Identifier: GPL-3.0-or-later
// The page of a comparison.
const { deepEqual, equal, match, ok } = require("assert").strict;
const { xenprof } = require("../page");
const { REAL, REAL_AFTER, example, imported } = require("./inputs");

const numberIn = text => parseFloat(text.replace(/,/g, ""));

function hueOf(colour) {
	const [red, blue] = [1, 5].map(at => parseInt(colour.slice(at, at + 2), 16));

	return red > blue + 40 ? "red" : blue > red + 40 ? "blue" : "grey";
}

async function compareWithDiff(page, table, key, ...operands) {
	const { rows } = JSON.parse(xenprof("diff", ...operands, "--all", "-f", "json", `--by=${key}`));

	ok(rows.length);
	for (const expected of rows) {
		const row = await page.row(table, expected[key]);

		for (const part of ["before", "after", "change"])
			ok(Math.abs(numberIn(row[part]) - expected[part]) <= 0.001 + Math.abs(expected[part]) / 195, `${expected[key]}: ${part} ${row[part]}`);
	}
}

module.exports = [{
	name: "diff's page has diff's figures and verdicts, though addresses and domids moved",
	isSlow: true,
	async run(page) {
		const operands = [example("plain", 8), example("slower,moved", 12)];
		const changed = JSON.parse(xenprof("diff", ...operands, "-f", "json")).rows;

		xenprof("diff", ...operands, "-o", "diff.html");
		await page.open("diff.html");
		await compareWithDiff(page, "overview", "domain", ...operands);
		ok(changed.length);
		deepEqual((await page.table("functions")).filter(row => !row["own change"].endsWith("noise")).map(row => row.function).sort(),
			changed.map(row => row.symbol).sort());
		await page.click("#overview button", "web");
		await compareWithDiff(page, "layers", "layer", ...operands, "--domain=web");
	},
}, {
	name: "its graph is red where work grew, blue where it shrank or went, and else grey",
	async run(page) {
		const before = imported("before", [[500, "main", "same"], [100, "main", "grows"], [300, "main", "shrinks"], [100, "main", "goes"]]);
		const after = imported("after", [[505, "main", "same"], [295, "main", "grows"], [100, "main", "shrinks"], [100, "main", "comes"]]);

		xenprof("diff", before, after, "--shares", "--format=html", "-o", "shares.html");
		for (const hash of ["", "inverted=1&theme=dark"]) {
			const hues = [];

			await page.open("shares.html", hash);
			for (const name of ["same", "grows", "shrinks", "goes", "comes"])
				hues.push(hueOf(await page.colourAt(await page.frame(name))));
			deepEqual(hues, ["grey", "red", "blue", "blue", "red"]);
		}
		match(await page.hover(await page.frame("grows")), /10 before and 29\.5 after, in percent of the work\n\+19\.5, \+195% of the figure before/);
		equal((await page.row("functions", "comes"))["own change"], "+10 new");
	},
}, {
	name: "and so it is for real recordings, and for one with loss",
	isSlow: true,
	async run(page) {
		for (const operands of [[REAL, REAL_AFTER], [example("plain", 8), example("lossy", 8)]]) {
			xenprof("diff", ...operands, "-o", "diff.html");
			await page.load("diff.html");
			await compareWithDiff(page, "overview", "domain", ...operands);
			await compareWithDiff(page, "layers", "layer", ...operands);
		}
	},
}];
