// SPDX-License-Identifier: GPL-3.0-or-later
// Joins the controls to the views.

const byId = id => document.getElementById(id);
let range = null, selection = null;

function showSearch() {
	const text = byId("search").value, value = searchFlame(text);

	byId("matches").textContent = text && `${formatPercent(value, flame.root.value)} matches`;
	drawFlame();
}

function showFlame() {
	buildFlame(selection, byId("inverted").checked, byId("idle").checked);
	showSearch();
}

function showRange(slices) {
	const time = slice => d3.format(".2f")(profile.from_s + profile.length_s * slice / profile.slices);

	range = slices;
	selection = select(...range ?? [0, profile.slices]);
	byId("range").textContent = range ? `${time(range[0])} s to ${time(range[1])} s` : "drag to select a range";
	byId("clear-range").hidden = !range;
	drawTables(selection);
	showFlame();
}

function zoom(frame) {
	flame.focus = frame ?? flame.focus;
	drawFlame();
}

function showTooltip(event) {
	const frame = frameAt(event), tooltip = byId("tooltip");

	tooltip.hidden = !frame;
	if (!frame)
		return;
	tooltip.textContent = describeFrame(frame);
	tooltip.style.left = "0";
	tooltip.style.left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24) + "px";
	tooltip.style.top = Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4) + "px";
}

document.title = ["xenprof", profile.host].filter(Boolean).join(": ");
d3.select("#summary").selectAll("div").data(profile.summary).join("div").text(line => line);
d3.selectAll(".unit").text(`percent and ${isTimed ? "CPU ms" : profile.event}`);
d3.select("#legend").selectAll("span").data([2, 1, XEN, IDLE]).join("span")
	.text(layer => LAYERS[layer]).style("background", layer => COLOURS[layer]);

byId("timeline").closest("section").hidden = profile.duration_ms === null;
byId("search").oninput = showSearch;
byId("inverted").onchange = byId("idle").onchange = showFlame;
byId("reset-zoom").onclick = () => zoom(flame.root);
byId("flame").onclick = event => zoom(frameAt(event));
byId("flame").onmousemove = showTooltip;
byId("flame").onmouseleave = () => { byId("tooltip").hidden = true; };
byId("clear-range").onclick = () => {
	drawTimeline(null, showRange);
	showRange(null);
};
onkeydown = event => { if (event.key === "Escape") zoom(flame.root); };
onresize = () => {
	drawTimeline(range, showRange);
	drawFlame();
};
drawTimeline(null, showRange);
showRange(null);
