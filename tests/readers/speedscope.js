// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: speedscope.js FILE. Has speedscope read it, and prints the stacks that speedscope holds.
const { urlOf, withPage } = require("./browser");

withPage(async page => {
	await page.goto(urlOf(require.resolve("speedscope/dist/release/index.html")));
	await (await page.waitForSelector("input[type=file]")).uploadFile(process.argv[2]);
	await page.waitForFunction(() => document.title !== "speedscope");
	// Take what its Export would have saved.
	const saved = await page.evaluate(() => new Promise(done => {
		HTMLAnchorElement.prototype.click = () => {};
		URL.createObjectURL = blob => { done(blob.text()); };
		[...document.querySelectorAll("div")].findLast(({ textContent }) => textContent.endsWith("Export")).click();
	}));
	const { shared, profiles } = JSON.parse(saved);

	// It saves each frame's opening and closing, whatever it read.
	for (const { events } of profiles) {
		const stack = [];
		let last = 0;

		for (const { type, frame, at } of events) {
			if (at > last && stack.length)
				console.log(stack.join(";"), at - last);
			last = at;
			type === "O" ? stack.push(shared.frames[frame].name) : stack.pop();
		}
	}
});
