// SPDX-License-Identifier: GPL-3.0-or-later
// Filters, and the tables that follow them.
const { deepEqual, equal, match, ok } = require("assert").strict;
const { figuresIn, report, sum } = require("../page");
const { REAL, example, imported, pageOf } = require("./inputs");

const cells = row => Object.values(row).join(" ");
const names = rows => rows.map(row => Object.values(row)[0]);
const near = (text, ms) => ok(Math.abs(figuresIn(text).amount - ms) <= 0.51, `${text} is not ${ms} ms`);
const WORK = "--layer=xen,kernel,user";

module.exports = [{
	name: "the overview, the bill, and idle only when asked",
	async run(page) {
		await page.open(pageOf(example("lossy")));
		equal(cells(await page.row("overview", "web")), "web 3.1% 500 1.9% 300 6.3% 1,001 0.25% 40 11.9% 1,899 – 23.4% 3,740 95.0% 0.0% 5.0% 0.0%");
		equal(cells(await page.row("bill", "db")), "db 10.0% 1,600 2.5% 400 1.0% 160 – – 13.5% 2,160");
		match(await page.hover(await page.frame("all")), /5,260 samples/);
		await page.click("#idle");
		match(await page.hover(await page.frame("all")), /5,300 samples/);
	},
}, {
	name: "a zoom to db stays when Inverted is ticked, and when it is unticked",
	async run(page) {
		await page.open(pageOf(example("plain")));
		await page.zoom("db");
		await page.click("#inverted");
		deepEqual((await page.frames())[1], ["chacha_permute", "0x401000", "guest_cpuid"]);
		match(await page.hover(await page.frame("chacha_permute")), /60\.0% of zoom db/);
		await page.zoom("guest_cpuid");
		await page.click("#inverted");
		deepEqual((await page.frames()).flat(), ["all", "db", "[cut: no user stack]", "[exit cpuid]", "svm_vmexit_handler", "guest_cpuid"]);
	},
}, {
	name: "a click on a row, a cell or a lane filters, and another undoes it",
	async run(page) {
		const domains = async () => (await page.frames())[1];

		await page.open(pageOf(example("plain")));
		const all = await domains();

		await page.click("#overview button", "db");
		deepEqual(await domains(), ["db"]);
		await page.withShift(() => page.click("#bill button", "web"));
		deepEqual(await domains(), ["web", "db"]);
		await page.click("#chips button", "domain: web");
		await page.click("#overview button", "db");
		deepEqual(await domains(), all);
		await page.click("#lanes .lane:first-child canvas");
		deepEqual([await domains(), await page.text("#chips button")], [["web"], "domain: web"]);
		await page.click("#overview tbody tr:first-child [data-label=kernel] button");
		deepEqual(names(await page.table("functions")).slice(0, 2), ["copy_page_range", "xen_hypercall_mmu_update"]);
		await page.click("#clear");
		await page.click("#processes button", "xenstored");
		deepEqual((await page.frames()).flat(), ["all", "Domain-0", "xenstored", "main", "handle_input"]);
		deepEqual(names(await page.table("overview")), ["Domain-0", "total"]);
		equal(await page.text("#lanes button"), "Domain-0");
		await page.click("#flame-legend button", "kernel");
		equal(await page.text("#functions .note"), "Nothing is selected.");
	},
}, {
	name: "a domain is found by its name, in any case",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("plain")));
		await page.tab.type("#find-domain", "domain-0\n");
		equal(await page.address(), "domain=Domain-0");
	},
}, {
	name: "functions have the report's own and total time, callers and callees",
	async run(page) {
		const options = [REAL, "--domain=db", "--process=redis-server", WORK], graph = report(...options, "--call-graph").rows;

		await page.open(pageOf(REAL), "domain=db&process=redis-server");
		const rows = (await page.table("functions")).filter(row => row.image === "redis-server");

		ok(rows.length > 10);
		for (const row of rows)
			for (const [heading, relation] of [["own", "self"], ["total", "total"]])
				near(row[heading], sum(graph.filter(its => its.function === row.function && its.relation === relation).map(its => its.ms)));
		await page.click("#functions button", "sortCompare");
		for (const relation of ["caller", "callee"]) {
			const expected = graph.filter(its => its.function === "sortCompare" && its.relation === relation), shown = await page.table(`${relation}s`);

			ok(expected.length);
			for (const { symbol, ms } of expected)
				near(shown.find(row => row[relation] === symbol)?.time, ms);
		}
		await page.click("#callees button", "compareStringObjectsWithFlags");
		ok(await page.row("callers", "sortCompare"));
	},
}, {
	name: "recursion counts once, and a heading sorts both ways",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("plain")), "domain=web&function=walk");
		equal(cells(await page.row("functions", "walk")), "walk httpd 11.1% 400 11.1% 400");
		deepEqual((await page.table("callers")).map(cells), ["serve 100.0% 400", "walk 100.0% 400"]);
		equal(names(await page.table("functions"))[0], "parse");
		await page.click("#functions th button", "total");
		deepEqual(names(await page.table("functions")).slice(0, 2).sort(), ["main", "serve"]);
		await page.click("#functions th button", "total");
		equal(names(await page.table("functions"))[0], "xen_hypercall_mmu_update");
	},
}, {
	name: "each percentage says what it is of, and follows the zoom and the range",
	async run(page) {
		const recording = example("plain");

		await page.open(pageOf(recording), "search=chacha");
		equal(await page.text("#overview .caption"), "Percent of 16,000 CPU ms: the whole recording.");
		await page.zoom("db");
		equal(await page.text("#matches"), "60.0% of the zoom matches");
		equal((await page.row("bill", "db")).backends, "7.4% 160");
		await page.drag(0.5, 1);
		equal(await page.text("#matches"), "75.0% of the zoom matches");
		equal(await page.text("#processes .caption"), "Percent of 1,600 CPU ms: 2.00 s to 4.00 s, zoom db, idle aside.");
		equal((await page.row("functions", "chacha_permute")).own, "75.0% 1,200");
		equal((await page.row("overview", "db")).kernel, "75.0% 1,200");
		const ofAll = (100 * 1200 / report(recording, "--time=2-4", WORK).ms).toFixed(1);

		match(await page.hover(await page.frame("chacha_block")),
			RegExp(`75.0% of the zoom, db\n${ofAll}% of 2.00 s to 4.00 s, idle aside\n1,200 CPU ms, 1,200 samples`));
	},
}, {
	name: "the timeline has a scale, and its hover has the step's figures",
	async run(page) {
		await page.open(pageOf(example("plain")), "domain=db");
		equal(await page.text("#sum-lane .scale span"), "1|0");
		match(await page.text("#axis text"), /^0 s\|.*\|4 s$/);
		match(await page.hover(await page.point("#sum-lane canvas", "", 0.752)),
			/3\.00 s to 3\.02 s\n.* UTC\n0\.8 CPUs in use: 16 CPU ms\n +user: 12\.5% of that\n +kernel: 75\.0% of that/);
	},
}, {
	name: "a long recording has clock times",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("plain", 600)), "time=60-120");
		const start = new Date(/from (.* UTC)/.exec(await page.text("#summary div"))[1]);
		const clock = seconds => new Date(+start + 1000 * seconds).toISOString().slice(11, 19);

		equal(await page.text("#chips button"), `time: ${clock(60)} to ${clock(120)} UTC`);
		match(await page.text("#axis text"), /\d\d:\d\d/);
	},
}, {
	name: "terms are explained where they appear, and a filtered export names its filter",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("lossy"), "--domain=web,db"));
		match(await page.tab.title(), /--domain=web,db$/);
		match(await page.text("#summary div"), /Filter: +--domain=web,db/);
		match(await page.text("#overview .caption"), /the whole export/);
		equal(await page.text("th button:not([data-help]), .legend button:not([data-help])"), "");
		match(await page.hover(await page.point("#overview th button", "waiting")), /had work but no CPU.* is of the time that all its vCPUs existed/);
		match(await page.hover(await page.frame("[lost]")), /samples were dropped/);
	},
}, {
	name: "what polling cannot see is not zero",
	async run(page) {
		await page.open(pageOf(example("poll")));
		const row = await page.row("overview", "web");

		deepEqual([row.xen, (await page.row("bill", "web"))["Xen for it"], row.waiting], ["unobserved", "unobserved", undefined]);
		match(row.unknown, /%$/);
	},
}, {
	name: "with no times there is no timeline",
	async run(page) {
		await page.open(pageOf(imported("timeless", [[1, "pack"]])), "time=0-1");
		deepEqual([await page.text("#timeline, #chips button"), (await page.frames()).at(-1)], ["", ["pack"]]);
		match(await page.text("#summary div"), /^Recorded: for an unknown time/);
	},
}, {
	name: "an export that holds nothing says so",
	isSlow: true,
	async run(page) {
		await page.open(pageOf(example("plain"), "--process=nothing"));
		equal(await page.text("#functions .note"), "Nothing is selected.");
	},
}];
