// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: speedscope.js FILE. Has speedscope read it, and prints the stacks that speedscope holds.
const { readFileSync } = require("fs");

const app = require.resolve("speedscope/dist/release/index.html");

require("./browser").withPage(app, "", async page => {
	await page.setInputFiles("input[type=file]", process.argv[2]);
	await page.waitForFunction(() => document.title !== "speedscope");
	const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Export").click()]);
	const { shared, profiles } = JSON.parse(readFileSync(await download.path()));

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
