// SPDX-License-Identifier: GPL-3.0-or-later
// What the browsers' checks share: a page in headless Chromium, or in Firefox if BROWSER_NAME is
// firefox-esr, and what went wrong in it.
const { execFileSync } = require("child_process");
const { pathToFileURL } = require("url");
const puppeteer = require("puppeteer-core");

const name = process.env.BROWSER_NAME ?? "chromium";
// Neither may look for its maker's servers.
const OPTIONS = {
	chromium: { args: ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-component-update", "--disable-gpu", "--disable-quic",
		...process.getuid() ? [] : ["--no-sandbox"]], pipe: true },
	"firefox-esr": { browser: "firefox", extraPrefsFirefox: { "network.dns.disabled": true } },
};

exports.name = name;
exports.urlOf = file => pathToFileURL(file).href;

/** Call `use` with a page, and with the lists of its faults and of its requests. */
exports.withPage = async use => {
	const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', name]).toString().trim();
	const browser = await puppeteer.launch({ ...OPTIONS[name], executablePath, defaultViewport: { width: 1400, height: 900 } });
	const faults = [], requests = [];

	try {
		const page = await browser.newPage();

		page.on("console", message => message.type() === "error" && faults.push(message.text()));
		page.on("pageerror", error => faults.push(error.message));
		page.on("dialog", dialog => { faults.push("a dialog opened"); dialog.dismiss(); });
		page.on("request", request => requests.push(request.url()));
		await use(page, faults, requests);
	} finally {
		await browser.close();
	}
};
