// SPDX-License-Identifier: GPL-3.0-or-later
// Using our page as its reader does, with a pointer and keys, and reading what it shows.
const { execFileSync } = require("child_process");
const { urlOf } = require("./browser");

exports.xenprof = (...args) => execFileSync("xenprof", args, { maxBuffer: 1 << 30, stdio: "pipe" }).toString();
exports.report = (...args) => JSON.parse(exports.xenprof("report", "-f", "json", ...args));
exports.sum = numbers => numbers.reduce((a, b) => a + b, 0);

/** A cell's percentage and its amount, and whether they are lower bounds. */
exports.figuresIn = (text = "") => {
	const [percent = 0, amount = 0] = (text.match(/[\d.,]+/g) ?? []).map(digits => +digits.replace(/,/g, ""));

	return { percent, amount, isLowerBound: text.includes("≥") };
};

exports.Page = class {
	constructor(tab) {
		this.tab = tab;
	}

	/** Loading takes most of a check's time, so a page that is open only changes its view. */
	open(file, hash = "") {
		return this.tab.url().startsWith(urlOf(file)) ? this.visit(hash) : this.load(file, hash);
	}

	async load(file, hash = "") {
		// A change of the hash alone would not load the file again.
		if (this.tab.url().startsWith(urlOf(file)))
			await this.tab.goto("about:blank");
		await this.tab.goto(urlOf(file) + (hash && `#${hash}`));
		await this.drawn();
	}

	drawn() {
		return this.tab.waitForFunction(() => performance.getEntriesByName("drawn").length, { polling: 10 });
	}

	/** Go to another view of the open page, as by editing its address. */
	visit(hash) {
		return this.tab.evaluate(text => new Promise(done => {
			if (location.hash.slice(1) === text)
				return done();
			addEventListener("hashchange", () => done(), { once: true });
			location.hash = text;
		}), hash);
	}

	travel(steps) {
		return this.tab.evaluate(count => new Promise(done => {
			addEventListener("popstate", () => done(), { once: true });
			history.go(count);
		}), steps);
	}

	address() {
		return this.tab.evaluate(() => location.hash.slice(1));
	}

	/** The text of all that `selector` finds and that is not hidden. */
	text(selector) {
		return this.tab.evaluate(css => [...document.querySelectorAll(css)].filter(node => !node.hidden).map(node => node.textContent).join("|"), selector);
	}

	/** A table's rows, each an object of texts by heading. */
	table(id) {
		return this.tab.evaluate(css => [...document.querySelectorAll(css)].map(row =>
			Object.fromEntries([...row.cells].map(cell => [cell.dataset.label, cell.textContent]))), `#${id} tr:has([data-label])`);
	}

	async row(id, name) {
		return (await this.table(id)).find(row => Object.values(row)[0] === name);
	}

	/** The box of the first element that has `text`, once it is in the middle of the window. */
	box(selector, text) {
		return this.tab.evaluate((css, wanted) => {
			const node = [...document.querySelectorAll(css)].find(({ textContent }) => !wanted || textContent === wanted);
			const { x, y, width, height } = node.getBoundingClientRect();

			if (!node.contains(document.elementFromPoint(x + width / 2, y + height / 2)))
				node.scrollIntoView({ block: "center" });
			return node.getBoundingClientRect().toJSON();
		}, selector, text);
	}

	async point(selector, text, across = 0.5) {
		const { x, y, width, height } = await this.box(selector, text);

		return [Math.round(x + across * width), Math.round(y + height / 2)];
	}

	async click(selector, text) {
		await this.tab.mouse.click(...await this.point(selector, text));
	}

	/** The tooltip at a point. */
	async hover(point) {
		await this.tab.mouse.move(...point);
		return this.text("#tooltip");
	}

	async press(...keys) {
		for (const key of keys)
			await this.tab.keyboard.press(key);
	}

	async withShift(act) {
		await this.tab.keyboard.down("Shift");
		await act();
		await this.tab.keyboard.up("Shift");
	}

	/** The flame graph's labels, row by row. */
	frames() {
		return this.tab.evaluate(() => flame.rows.map(row => row.map(labelOf)));
	}

	/** A point in the first frame whose label has `text`. */
	frame(text) {
		return this.tab.evaluate(wanted => {
			const cells = flame.rows.flat(), cell = cells.find(one => labelOf(one) === wanted) ?? cells.find(one => labelOf(one).includes(wanted));

			// By whole pixels, as Firefox rounds a fraction only later.
			scrollBy(0, Math.max(0, Math.ceil(byId("flame-box").getBoundingClientRect().bottom - innerHeight)));
			scrollBy(0, Math.min(0, Math.floor(byId("flame-box").getBoundingClientRect().top - document.querySelector("nav").offsetHeight)));
			const { x, y } = byId("flame").getBoundingClientRect();

			return [Math.round(x + cell.x + cell.width / 2), Math.round(y + (depthOf(cell) + 0.5) * ROW)];
		}, text);
	}

	async zoom(text) {
		await this.tab.mouse.click(...await this.frame(text));
	}

	/** What the flame graph has painted there, as #rrggbb. */
	colourAt([x, y]) {
		return this.tab.evaluate((left, top) => {
			const canvas = byId("flame"), box = canvas.getBoundingClientRect();

			// Above the label.
			return d3.rgb(...canvas.getContext("2d").getImageData(left - box.x, top - box.y - 8, 1, 1).data.slice(0, 3)).hex();
		}, x, y);
	}

	async drag(from, to) {
		const { x, y, width } = await this.box("#sum-lane canvas");

		await this.tab.mouse.move(Math.round(x + Math.max(1, from * width)), Math.round(y + 10));
		await this.tab.mouse.down();
		await this.tab.mouse.move(Math.round(x + to * width), Math.round(y + 10));
		await this.tab.mouse.up();
	}

	/** The option that chooses the page's range for a report. */
	timeOption() {
		return this.tab.evaluate(() => "--time=" + view.time.map(secondsAt).join("-"));
	}
};
