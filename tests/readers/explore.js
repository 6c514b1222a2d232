// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: explore.js --quick|--all [PATTERN]. Checks the page in a browser, and prints TAP. It runs in a
// directory of its own. --quick leaves out the checks that are marked as slow.
const browser = require("./browser");
const { Page } = require("./page");

const runsAll = process.argv[2] === "--all", pattern = RegExp(process.argv[3] ?? "");
const checks = ["filters", "address", "graph", "screens", "diff", "merging"].flatMap(name => require(`./checks/${name}`));

browser.withPage(async (tab, faults, requests) => {
	for (const { name, run } of checks.filter(check => (runsAll || !check.isSlow) && pattern.test(check.name))) {
		try {
			await run(new Page(tab));
			faults.push(...requests.filter(url => !/^(file:.*\.html(#|$)|data:,$|about:blank)/.test(url)).map(url => `it asked for ${url}`));
		} catch (error) {
			faults.push(error.message, error.stack.split("\n").find(line => line.includes("/checks/")));
		}
		console.log(`${faults.length ? "not ok" : "ok"} - ${browser.name}: ${name}`);
		requests.length = 0;
		for (const line of faults.splice(0).join("\n").split("\n").filter(Boolean).slice(0, 40))
			console.log(`#   ${line}`);
	}
});
