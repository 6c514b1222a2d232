// SPDX-License-Identifier: GPL-3.0-or-later
// Findings, waits and their thieves, and pages of several recordings.
const { deepEqual, equal, match, ok } = require("assert").strict;
const { copyFileSync, mkdirSync, readdirSync, rmSync } = require("fs");
const { figuresIn, report, xenprof } = require("../page");
const { REAL, busyHost, example, pageOf } = require("./inputs");

const START = Date.UTC(2027, 0) / 1000; // of busy_host

async function compareThieves(page, ...operands) {
	const expected = report(...operands, "--waiting", "--by=domain,thief").rows, rows = await page.table("thieves");

	ok(expected.length);
	for (const { domain, thief, ms } of expected) {
		const { amount } = figuresIn(rows.find(row => row.domain === domain && row.thief === thief)?.time);

		ok(Math.abs(amount - ms) <= 0.51 + ms / 100, `${domain} waited ${ms} ms for ${thief}, not ${amount}`);
	}
}

module.exports = [{
	name: "a domain's thieves are the report's, in a range too, and a click shows what one ran",
	async run(page) {
		const recording = example("waits");

		await page.open(pageOf(recording));
		await compareThieves(page, recording);
		await page.drag(0.25, 0.6);
		await compareThieves(page, recording, await page.timeOption());
		await page.visit("domain=db");
		match(await page.hover(await page.point("#sum-lane canvas", "", 0.302)), /Kept from a CPU for 4 ms, by\n +web: 75\.0% of that\n +Xen: 25\.0% of that/);
		await page.click("#thieves td", "web");
		deepEqual((await page.frames())[1], ["web"]);
	},
}, {
	name: "the findings are the report's, and lead to their domain",
	isSlow: true,
	async run(page) {
		const { findings } = report(REAL);

		ok(findings.length);
		await page.open(pageOf(REAL));
		equal(await page.text("#findings strong, #findings span, #findings code"),
			findings.map(({ text, evidence, command }) => `${text} |${evidence} |${command}`).join("|"));
		await page.click("#findings button");
		equal(await page.address(), `domain=${findings[0].domain}`);
		await page.open(pageOf(REAL, "--layer=user"));
		equal(await page.text("#findings"), "");
	},
}, {
	name: "a recording with no schedule has no table of thieves",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(REAL));
		equal(await page.text("#thieves"), "");
	},
}, {
	name: "thieves are there by slice for a directory of recordings too",
	isSlow: true,
	async run(page) {
		mkdirSync("directory", { recursive: true });
		copyFileSync(example("waits"), "directory/one.xenprof");
		await page.open(pageOf("directory"), "time=1700000001-1700000002.4");
		await compareThieves(page, example("waits"), "--time=1-2.4");
	},
}, {
	name: "a gap in a history is marked, and is no idle time",
	isSlow: true,
	async run(page) {
		const history = busyHost("history/", 90000, 5, 900);

		for (const name of readdirSync(history).filter(its => /T000[5-9]/.test(its)))
			rmSync(history + name);
		xenprof("export", history, "-f", "html", "-o", "history.html");
		await page.open("history.html");
		const hover = await page.hover(await page.point("#sum-lane canvas", "", 0.5));

		match(hover, /Not recorded, 00:05:00 to 00:10:00 UTC, on big/);
		ok(!hover.includes("CPUs in use"));
		await page.visit(`time=${START + 360}-${START + 540}`);
		ok(figuresIn((await page.row("overview", "total"))?.total).amount < 1);
		await page.visit(`time=${START}-${START + 450}`);
		const expected = report(history, "--time=2027-01-01T00:00:00Z..2027-01-01T00:07:30Z", "--by=layer").rows.find(row => row.layer === "idle");

		ok(Math.abs(figuresIn((await page.row("overview", "total")).idle).percent - expected.percent) < 0.5);
	},
}, {
	name: "several hosts have a table that filters, and each its own idle time in a range",
	isSlow: true,
	async run(page) {
		const files = [example("lossy", 6), example("elsewhere,slower,moved", 6)];

		xenprof("export", ...files, "-f", "html", "-o", "hosts.html");
		for (const [hash, time] of [["", []], ["time=1700000001-1700000003", ["--time=2023-11-14T22:13:21Z..2023-11-14T22:13:23Z"]]])
			for (const host of ["", "example", "other"]) {
				await page.open("hosts.html", hash);
				if (host)
					await page.click("#hosts button", host);
				const { rows, ms: all } = report(...files, "--by=domain,layer", ...time, ...host ? [`--host=${host}`] : []);

				for (const { domain, layer, ms } of rows) {
					const text = (await page.row("overview", domain))?.[layer];

					ok(Math.abs(figuresIn(text).amount - ms) <= 1 + (hash ? all / 100 : 0), `${hash} ${host}: ${domain}'s ${layer} is ${text}, not ${ms}`);
				}
			}
	},
}];
