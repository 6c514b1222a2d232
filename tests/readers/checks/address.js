// SPDX-License-Identifier: GPL-3.0-or-later
// The address holds the view.
const { deepEqual, equal, match, notDeepEqual, ok } = require("assert").strict;
const { example, pageOf } = require("./inputs");

/** All that a view decides. */
const look = async page => [await page.frames(), await page.text("section, #chips"), await page.tab.evaluate(() =>
	[...document.querySelectorAll("input, select")].map(control => [control.value, control.checked]))];

module.exports = [{
	name: "Back undoes a zoom",
	async run(page) {
		await page.open(pageOf(example("plain")));
		const whole = await page.frames();

		await page.zoom("db");
		equal(await page.address(), "zoom=db");
		await page.travel(-1);
		deepEqual(await page.frames(), whole);
	},
}, {
	name: "Back, Forward, a reload and a link all give the same graph and controls",
	isSlow: true,
	async run(page) {
		const file = pageOf(example("plain")), looks = [];

		await page.load(file);
		for (const step of [
			() => page.click("#overview button", "web"), () => page.drag(0.25, 0.75), () => page.zoom("fork"), () => page.click("#inverted"),
			() => page.tab.type("#search", "mod_"), () => page.click("#functions button", "mod_l1_entry"), () => page.click("#callers th button", "time"),
		]) {
			looks.push(await look(page));
			await step();
			notDeepEqual(await look(page), looks.at(-1));
		}
		const last = await look(page), address = await page.address();

		for (const earlier of [...looks].reverse()) {
			await page.travel(-1);
			deepEqual(await look(page), earlier);
		}
		await page.travel(looks.length);
		deepEqual(await look(page), last);
		await page.tab.reload();
		await page.drawn();
		deepEqual(await look(page), last);
		await page.load(file, address);
		deepEqual(await look(page), last);
	},
}, {
	name: "a link fits another export of the recording",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("plain")));
		await page.zoom("xenvif_rx_action");
		const frames = await page.frames();

		await page.open(pageOf(example("plain"), "--domain=Domain-0"), await page.address());
		deepEqual(await page.frames(), frames);
	},
}, {
	name: "hostile names stay text, in the page and in its address",
	async run(page) {
		const file = pageOf(example("hostile")), HOSTILE = "=1+1;\"'</script><img src=x onerror=alert(1)>\\x1b[31m\\xff,\\x0a";

		await page.open(file);
		for (const table of ["overview", "processes", "functions"])
			await page.click(`#${table} button`, HOSTILE);
		await page.zoom("serve");
		const address = await page.address(), before = await look(page);

		match(address, /^[\w%+=&.*-]+$/);
		equal(new URLSearchParams(address).get("domain"), HOSTILE);
		await page.load(file, address);
		deepEqual(await look(page), before);
		ok((await page.hover(await page.frame(HOSTILE))).startsWith(HOSTILE));
		equal(await page.tab.evaluate(() => document.images.length), 0);
	},
}, {
	name: "an address that makes no sense selects nothing, or is ignored",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("plain")));
		const whole = await page.frames();

		for (const hash of ["time=9-3", "time=x", "time=1e99-", "time=50-60", "narrower=-1", "narrower=1e9", "sort-overview=__proto__", "theme=x",
			"%=%zz", "function=nothing", "search=("]) {
			await page.visit(hash);
			deepEqual(await page.frames(), whole, hash);
		}
		for (const hash of ["domain=%3Cimg%20src%3Dx%3E", "process=x", "layer=x", "zoom=db&zoom=x", "leaf=x", "leaf=x&inverted=1", "search=x1y&only=1"]) {
			await page.visit(hash);
			equal(await page.text("#functions .note"), hash.includes("search") ? "No function here matches." : "Nothing is selected.", hash);
			ok(await page.text("#chips button"));
		}
	},
}];
