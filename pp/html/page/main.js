// SPDX-License-Identifier: GPL-3.0-or-later
// The header and the filter bar, and drawing the whole page for a view.

const NO_FILTERS = { host: [], domain: [], process: [], layer: [], zoom: [], leaf: [], time: null, only: false };

function drawFilters() {
	const filters = listFilters(), box = byId("chips");

	refill(box, () => {
		const row = d3.select(box).text("").append("div").attr("class", "lane");

		if (!filters.length)
			row.append("span").text("No filter. Click a row, a lane or a frame; Shift adds another.");
		for (const { label, value, detail, undo } of filters)
			addButton(row, label + value, `${label}: ${shorten(value, 60)}`, () => go(undo))
				.attr("data-help", `${detail ?? value}\nChoose it to remove this filter.`);
	});
	byId("clear").disabled = !filters.length;
}

/** What merging means for this selection. */
function describeMerging({ merged, uncertain, total, threshold }) {
	if (uncertain)
		return `Incomplete: up to ${formatWithUnit(uncertain)} more may belong here, but lie in [merged] frames.`;
	if (merged)
		return `${formatPercent(merged, total.value)} of this selection is in [merged] frames of under ${formatCount(threshold)} samples. ≥ marks a lower bound.`;
	return "Nothing in this selection was merged.";
}

function addLegend(parent, names) {
	for (const name of names) {
		const button = parent.append("button").attr("class", "swatch").classed("waiting", name === "waiting").style("--colour", `var(${variableOf(name)})`)
			.attr("data-help", TERMS[name]).attr("aria-description", TERMS[name]).text(name);

		if (LAYERS.includes(name))
			button.datum(name).attr("data-layer", name).on("click", () => go({ layer: toggled(view.layer, name, d3.event) }));
	}
}

/** A box that adds a filter by name, for when there are too many rows to look through. */
function listenToFinder(name, listNames) {
	const input = byId(`find-${name}`);

	input.onfocus = () => d3.select(input.list).selectAll("option").data(listNames()).join("option").attr("value", text => text);
	input.oninput = () => input.setCustomValidity("");
	input.onchange = () => {
		const names = listNames(), typed = input.value.trim();
		const found = names.includes(typed) ? typed : names.find(text => text.toLowerCase() === typed.toLowerCase());

		input.setCustomValidity(found || !typed ? "" : `There is no ${name} of that name.`);
		if (!input.reportValidity() || !found)
			return;
		input.value = "";
		go({ [name]: [found] });
	};
}

/** All that no view changes. Boxes get their heights here, so that nothing moves later. */
function setUp() {
	const hasLayer = layer => data.accounts.layer.some((its, account) => its === layer && data.accounts.value[account]);
	const layers = [USER, KERNEL, XEN, IDLE, LOST, UNOBSERVED].filter(hasLayer).map(layer => LAYERS[layer]);
	const bands = isOffCpu ? CHARGES.filter((_, state) => data.accounts.charge.includes(state)) :
		[...layers.filter(name => BANDS.includes(name)), ...profile.known_states & 1 << WAITING ? ["waiting"] : []];
	const domains = data.domains.name.filter((_, domain) => !data.domains.isLeftOut[domain]), { style } = document.body;

	d3.selectAll(comparison ? ".profile-only" : ".comparison-only").remove();
	d3.selectAll(isOffCpu ? ".on-cpu-only" : ".off-cpu-only").remove();
	if (!profile.has_times)
		byId("timeline")?.remove();
	if (data.hosts.length < 2)
		byId("hosts").remove();
	if (!data.thieves)
		byId("thieves")?.remove();
	if (!data.sliced.threshold)
		byId("merging").remove();
	style.setProperty("--domains", domains.length);
	style.setProperty("--flame-height", (data.whole.nodes.deepest + 3) * ROW + "px");
	addLegend(d3.select("#flame-legend"), comparison ? ["more", "less", "noise"] : layers);
	addLegend(d3.select("#timeline-legend"), [...bands, ...data.gaps.length ? ["gap"] : []]);
	listenToFinder("domain", () => domains);
	listenToFinder("process", () => data.functions.name.filter((_, fn) => data.functions.kind[fn] === PROCESS));
	for (const name of FLAGS)
		byId(name)?.addEventListener("change", ({ target }) => go({ [name]: target.checked }));
	byId("theme").onchange = ({ target }) => go({ theme: target.value });
	byId("clear").onclick = () => go(NO_FILTERS);
	byId("reset-zoom").onclick = () => go({ zoom: [], leaf: [] });
	onkeydown = event => {
		if (!event.target.matches("input:not([type=checkbox]), select"))
			onKeys({ Escape: byId("reset-zoom").onclick, "/": () => byId("search").focus() })(event);
	};
	drawFindings();
	explainTerms();
	listenToFlame();
	if (byId("timeline"))
		listenToTimeline();
}

function drawControls() {
	for (const name of FLAGS)
		d3.select(byId(name)).property("checked", view[name]);
	byId("theme").value = ["light", "dark"].includes(view.theme) ? view.theme : "";
	byId("reset-zoom").disabled = !view.zoom.length && !view.leaf.length && !view.narrower;
	d3.selectAll("[data-layer]").attr("aria-pressed", name => view.layer.includes(name));
	drawFilters();
}

function draw() {
	const selection = new Selection(findFunctions(view.search));

	hideTooltip();
	applyTheme();
	drawControls();
	d3.select("#merging").text(describeMerging(selection)).classed("warning", selection.uncertain > 0);
	(comparison ? drawChangedDomainsAndLayers : drawOverviewAndBill)(selection);
	if (byId("hosts"))
		drawAccountTable(selection, "hosts", "host", data.hosts);
	if (data.thieves)
		drawThieves();
	if (byId("timeline"))
		drawTimeline(selection);
	drawSearch(selection);
	drawFlame(selection);
	drawProcesses(selection);
	drawFunctions(selection);
}

async function main() {
	let width = innerWidth;

	document.title = ["xenprof", profile.title.trim()].filter(Boolean).join(": ");
	d3.select("#summary").selectAll("div").data(profile.summary).join("div").text(line => line);
	await loadData();
	byId("status").remove();
	document.querySelector("main").hidden = false;
	setUp();
	followAddress(draw);
	prefersDark.onchange = draw;
	// A phone's bars come and go as it scrolls, which changes only the height.
	onresize = () => {
		if (width !== (width = innerWidth))
			draw();
	};
	performance.mark("drawn");
}

main().catch(error => {
	d3.select("#status").text(`This page is damaged, or the browser is older than 2023: ${error.message}`);
	throw error;
});
