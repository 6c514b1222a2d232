// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: timing.js HTML SEARCH. Prints as JSON the ms until the page is painted, and those of each step in it.
const { Page } = require("./page");

const [file, search] = process.argv.slice(2);

require("./browser").withPage(async (tab, faults) => {
	const page = new Page(tab), painted = () => tab.evaluate(() => new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now())))));
	const widest = async depth => page.zoom((await page.frames())[depth][0]);

	await page.open(file);
	const ms = { load: Math.round(await painted()) };

	for (const [name, act] of Object.entries({
		search: () => page.visit(`search=${encodeURIComponent(search)}`),
		zoom: () => widest(1),
		reset: () => page.click("#reset-zoom"),
		function: () => page.click("#functions tbody tr:nth-child(2) button"),
		range: () => page.drag(0, 0.5),
		cleared: () => page.click("#clear"),
		inverted: () => page.click("#inverted"),
		domain: () => page.click("#overview tbody button"),
	})) {
		const start = await painted();

		await act();
		ms[name] = Math.round(await painted() - start);
	}
	console.log(JSON.stringify({ ms, faults }));
});
