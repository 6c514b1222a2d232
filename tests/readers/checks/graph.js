// SPDX-License-Identifier: GPL-3.0-or-later
// Search, and the frames that are too narrow to draw.
const { deepEqual, equal, match, notEqual, ok } = require("assert").strict;
const { example, imported, pageOf } = require("./inputs");

const RARE = Array.from({ length: 45 }, (_, i) => `rare_${i}`);
const crowded = () => pageOf(imported("crowded", [[20000, "main", "hot"], ...RARE.map(name => [1, "main", name]),
	[2, "main", "other", "needle"], [1, "main", "hot", "needle"]]));

module.exports = [{
	name: "search takes text or a pattern, and a word in brackets is no pattern",
	async run(page) {
		await page.open(pageOf(example("lossy")), "search=mod_l1|walk");
		equal(await page.text("#matches"), "9.8% of the graph matches");
		equal(await page.colourAt(await page.frame("walk")), await page.tab.evaluate(() => colours.match));
		await page.click("#only");
		deepEqual((await page.frames())[1], ["web"]);
		await page.visit("search=%5Bhypercall+nothing%5D");
		equal(await page.text("#matches"), "0.0% of the graph matches");
	},
}, {
	name: "a match that is too narrow to draw is marked, and Enter zooms to each",
	async run(page) {
		await page.open(crowded());
		const block = await page.frame("46 narrower"), plain = await page.colourAt(block);

		await page.tab.type("#search", "needle");
		ok(!(await page.frames()).flat().includes("needle"));
		notEqual(await page.colourAt(await page.frame("46 narrower")), plain);
		await page.press("Enter");
		deepEqual([(await page.frames()).flat().slice(-2), await page.text("#matches")], [["other", "needle"], "Match 1 of 2"]);
		await page.click("#next-match");
		deepEqual([(await page.frames()).flat().slice(-2), await page.text("#matches")], [["hot", "needle"], "Match 2 of 2"]);
	},
}, {
	name: "clicks on the narrower blocks reach every frame, also when inverted",
	isSlow: true,
	async run(page) {
		for (const hash of ["zoom=box&zoom=zip&zoom=main", "inverted=1"]) {
			const seen = new Set();

			await page.open(crowded(), hash);
			match(await page.hover(await page.frame("46 narrower")), /46 frames too narrow to draw.*\n0\.2\d% of /);
			for (let block = "46 narrower"; block;) {
				await page.zoom(block);
				const frames = (await page.frames()).flat();

				frames.forEach(name => seen.add(name));
				block = frames.find(name => name.endsWith(" narrower"));
			}
			deepEqual(RARE.filter(name => !seen.has(name)), []);
			match(await page.text("#flame-caption"), /Enlarged: the frames after the widest 41/);
		}
	},
}];
