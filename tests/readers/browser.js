// SPDX-License-Identifier: GPL-3.0-or-later
// What the browser's checks share: a page in headless Chromium, and what went wrong in it.
const { execSync } = require("child_process");
const { pathToFileURL } = require("url");
const { chromium } = require("playwright-core");

exports.withPage = async (file, hash, use) => {
	const executablePath = execSync("command -v chromium").toString().trim();
	const browser = await chromium.launch({ executablePath });
	const faults = [], requests = [];

	try {
		const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });

		page.on("console", message => message.type() === "error" && faults.push(message.text()));
		page.on("pageerror", error => faults.push(error.message));
		page.on("dialog", dialog => { faults.push("a dialog opened"); dialog.dismiss(); });
		page.on("request", request => requests.push(request.url()));
		await page.goto(pathToFileURL(file) + hash);
		await use(page, faults, requests);
	} finally {
		await browser.close();
	}
};
