// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: explore.js --quick|--all [FILE...]. Checks the page in a browser, and prints TAP. It runs in a
// directory of its own. --quick leaves out the checks that are marked as slow.
// A FILE is one in checks/, without its ending.
const browser = require("./browser");
const { Page } = require("./page");

const runsAll = process.argv[2] === "--all", files = process.argv.slice(3);
const checks = (files.length ? files : ["filters", "address", "graph", "screens", "diff", "waits", "off-cpu", "merging"]).flatMap(name => require(`./checks/${name}`));

browser.withPage(async (tab, faults, requests) => {
	for (const { name, run } of checks.filter(check => runsAll || !check.isSlow)) {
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
