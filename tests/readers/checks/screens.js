// SPDX-License-Identifier: GPL-3.0-or-later
// The keyboard, the themes, a phone's screen, and a layout that stays still.
const { deepEqual, equal, match, ok } = require("assert").strict;
const { name: browserName } = require("../browser");
const { xenprof } = require("../page");
const { REAL, REAL_AFTER, example, pageOf } = require("./inputs");

const places = page => page.tab.evaluate(() => [scrollY, byId("flame-box").scrollTop, document.documentElement.scrollHeight,
	...[...document.querySelectorAll("h2, #flame, #search, #inverted, .scroll")].map(node => node.getBoundingClientRect()).map(({ x, y }) => [x, y])]);

async function checkStillness(page) {
	await page.load(pageOf(REAL));
	const point = await page.frame("db"), before = await places(page);

	await page.tab.mouse.click(...point);
	equal(await page.address(), "zoom=db");
	deepEqual(await places(page), before);
	for (const hash of ["zoom=Xen", "domain=web&domain=db&domain=batch&layer=user&time=1-2&search=e&function=main&inverted=1", "process=x", "idle=1"]) {
		await page.visit(hash);
		deepEqual(await places(page), before, hash);
	}
}

async function onPhone(page, act, width = 390) {
	const usual = page.tab.viewport();

	await page.tab.setViewport({ width, height: 844 });
	try {
		await act();
	} finally {
		await page.tab.setViewport(usual);
	}
}

/** What sticks out of the window, or would have to be scrolled sideways. */
const cutOff = page => page.tab.evaluate(() => [...document.querySelectorAll("html, .scroll, td, th, canvas, input, select, #axis text")]
	.filter(node => node.getBoundingClientRect().right > document.documentElement.clientWidth + 0.5 ||
		(node.matches("html, .scroll") && node.scrollWidth > node.clientWidth)).map(node => node.outerHTML.slice(0, 80)));

/** The brightness of the page, and the least contrast of its text with any colour that lies behind text. */
const shades = page => page.tab.evaluate(() => {
	const luminance = colour => d3.sum(["r", "g", "b"], (part, i) => [0.2126, 0.7152, 0.0722][i] * ((d3.rgb(colour)[part] / 255 + 0.055) / 1.055) ** 2.4);
	const { color, backgroundColor } = getComputedStyle(document.body);
	const contrast = other => Math.exp(Math.abs(Math.log((luminance(color) + 0.05) / (luminance(other) + 0.05))));

	return [luminance(backgroundColor), d3.min([...KINDS, "page", "match", "more", "less"], name => contrast(colours[name]))];
});

async function tabTo(page, selector) {
	for (let presses = 0; !await page.tab.evaluate(css => document.activeElement.matches(css), selector); presses++) {
		ok(presses < 15, `Tab does not reach ${selector}`);
		await page.press("Tab");
	}
}

module.exports = [{
	name: "nothing moves on a zoom or a filter",
	isSlow: true,
	run: checkStillness,
}, {
	name: "nor does it on a phone",
	isSlow: true,
	run: page => onPhone(page, () => checkStillness(page)),
}, {
	name: "the keyboard alone filters, chooses a range, zooms and searches",
	isSlow: true,
	async run(page) {
		await page.load(pageOf(example("plain")));
		await tabTo(page, "#overview button");
		await page.press("ArrowDown", "ArrowDown", "Enter");
		equal(await page.address(), "domain=db");
		await page.press("ArrowUp", "Enter");
		equal(await page.address(), "domain=web");
		await tabTo(page, "#plot");
		await page.press("PageDown");
		await page.withShift(() => page.press("PageDown", "ArrowLeft"));
		equal(await page.address(), "time=0.2-0.4&domain=web");
		match(await page.text("#tooltip"), /0\.38 s to 0\.40 s/);
		await page.press("Escape");
		await tabTo(page, "#flame");
		await page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowUp");
		match(await page.text("#tooltip"), /^serve\n/);
		await page.press("Enter");
		equal(await page.address(), "domain=web&zoom=web&zoom=httpd&zoom=main&zoom=serve");
		await page.press("Backspace");
		equal(await page.address(), "domain=web&zoom=web&zoom=httpd&zoom=main");
		await page.press("Escape", "/", "w");
		equal(await page.address(), "domain=web&search=w");
		await tabTo(page, "#functions button");
		await page.press("ArrowDown", "Enter");
		match(await page.address(), /function=walk/);
	},
}, {
	name: "the dark theme reaches the graph, and both can be read",
	isSlow: true,
	async run(page) {
		await page.load(pageOf(example("plain")), "theme=light");
		const [light, lightContrast] = await shades(page), colour = await page.colourAt(await page.frame("parse"));

		await page.tab.select("#theme", "dark");
		const [dark, darkContrast] = await shades(page);

		ok(light > 0.9 && dark < 0.05 && colour !== await page.colourAt(await page.frame("parse")));
		ok(Math.min(lightContrast, darkContrast) >= 4.5, `contrasts of ${lightContrast} and ${darkContrast}`);
		equal(await page.address(), "theme=dark");
	},
}, {
	name: "at 390 px no table, lane or control is cut off",
	run: page => onPhone(page, async () => {
		await page.load(pageOf(REAL), "function=main");
		deepEqual(await cutOff(page), []);
		await page.drag(0.5, 1);
		match(await page.address(), /^time=(9\.\d+|10\.\d+)-20/);
	}),
}, {
	name: "nor at other widths, in a comparison, or with long names",
	isSlow: true,
	async run(page) {
		xenprof("diff", REAL, REAL_AFTER, "-o", "phone-diff.html");
		for (const width of [390, 600, 720, 900, 1024, 1366])
			for (const file of ["phone-diff.html", pageOf(example("hostile")), pageOf(REAL)])
				await onPhone(page, async () => {
					await page.load(file, "function=main");
					deepEqual(await cutOff(page), [], `${file} at ${width} px`);
				}, width);
	},
}];

// Firefox's protocol has no way to change the system's theme.
if (browserName === "chromium")
	module.exports.push({
		name: "the theme follows the system's",
		isSlow: true,
		async run(page) {
			await page.tab.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
			await page.load(pageOf(example("plain")));
			const [brightness] = await shades(page);

			await page.tab.emulateMediaFeatures([]);
			ok(brightness < 0.05);
		},
	});
