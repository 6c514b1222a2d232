// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: page.js HTML SEARCH [SCREENSHOT-PREFIX]. Drives a page, and prints what it saw as JSON.
const [file, search, screenshots] = process.argv.slice(2);

require("./browser").withPage(file, "", async (page, faults, requests) => {
	const seen = { ms: { load: Math.round(await page.evaluate(() => performance.now())) } };
	const state = () => page.evaluate(() => ({
		focus: functionName(flame.focus.fn),
		samples: flame.root.samples,
		top: childrenOf(flame.root).map(frame => functionName(frame.fn))[0],
		matches: byId("matches").textContent,
		range: byId("range").textContent,
		overview: [...byId("overview").rows].map(row => row.innerText.replace(/\s+/g, " ")),
		bill: [...byId("bill").rows].map(row => row.innerText.replace(/\s+/g, " ")),
	}));
	const step = async (name, act) => {
		const start = Date.now();

		await act();
		seen[name] = await state();
		seen.ms[name] = Date.now() - start;
		if (screenshots)
			await page.screenshot({ path: `${screenshots}${name}.png`, fullPage: true });
	};

	await step("whole", () => {});
	await step("search", () => page.fill("#search", search));
	await step("zoom", () => page.click("#flame", { position: { x: 20, y: 2.5 * 18 } }));
	seen.tooltip = await page.textContent("#tooltip");
	await step("reset", () => page.click("#reset-zoom"));
	await step("range", async () => {
		await page.locator("#timeline").scrollIntoViewIfNeeded();
		const { x, y, width } = await page.locator("#timeline .overlay").boundingBox();

		await page.mouse.move(x + 1, y + 10);
		await page.mouse.down();
		await page.mouse.move(x + width / 2, y + 10, { steps: 3 });
		await page.mouse.up();
	});
	await step("cleared", () => page.click("#clear-range"));
	await step("inverted", () => page.check("#inverted"));
	await step("idle", () => page.check("#idle"));
	console.log(JSON.stringify({ ...seen, faults, requests: requests.length }));
});
