// SPDX-License-Identifier: GPL-3.0-or-later
// A lane of work for each domain, stacked by layer, under a brush that selects time.

const LANE = { height: 34, gap: 4, left: 130, right: 16, axis: 22, most: 400 };

/** A canvas's context, sized in CSS pixels and cleared. */
function sizeCanvas(canvas, width, height) {
	// Browsers give up on a canvas much taller than this.
	const ratio = Math.min(devicePixelRatio, 32000 / height);
	const context = canvas.getContext("2d");

	Object.assign(canvas, { width: width * ratio, height: height * ratio });
	Object.assign(canvas.style, { width: width + "px", height: height + "px" });
	context.scale(ratio, ratio);
	context.font = "12px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}

function drawLabel(context, text, x, y, width) {
	let shown = text.slice(0, width / 3);

	while (shown.length > 2 && context.measureText(shown === text ? text : shown + "…").width > width)
		shown = shown.slice(0, shown.length > 24 ? shown.length * 0.95 : -1);
	context.fillStyle = "#1d2733";
	if (shown === text || shown.length > 2)
		context.fillText(shown === text ? text : shown + "…", x, y);
}

function sumLanes() {
	const lanes = new Map();

	for (let i = 0; i < cells.count; i++) {
		const group = cells.group[i], domain = groups.domain[group], layer = groups.layer[group];

		if (layer >= IDLE || !groups.node[group])
			continue;
		if (!lanes.has(domain))
			lanes.set(domain, new Float64Array(profile.slices * IDLE));
		lanes.get(domain)[cells.slice[i] * IDLE + layer] +=
			groups.value[group] * cells.samples[i] / groups.samples[group];
	}
	return [...lanes].map(([domain, values]) => ({ domain, values, total: d3.sum(values) }))
		.sort((a, b) => b.total - a.total).slice(0, LANE.most);
}

const lanes = sumLanes();

function drawLanes(context, x) {
	const sliceSum = (lane, slice) => d3.sum(lane.values.subarray(slice * IDLE, (slice + 1) * IDLE));
	const peak = d3.max(lanes, lane => d3.max(d3.range(profile.slices), slice => sliceSum(lane, slice)));

	lanes.forEach((lane, i) => {
		const top = LANE.axis + i * (LANE.height + LANE.gap);

		drawLabel(context, domainName(lane.domain), 0, top + LANE.height / 2, LANE.left - 8);
		context.fillStyle = "#f5f7f9";
		context.fillRect(x(0), top, x(profile.slices) - x(0), LANE.height);
		for (let slice = 0; slice < profile.slices; slice++) {
			const left = Math.round(x(slice)), width = Math.round(x(slice + 1)) - left;

			for (let layer = IDLE - 1, y = top + LANE.height; layer >= 0; layer--) {
				const height = LANE.height * lane.values[slice * IDLE + layer] / peak;

				context.fillStyle = COLOURS[layer];
				context.fillRect(left, y -= height, width, height);
			}
		}
	});
}

/** Draw it with `range` selected. `onSelect` gets each new range of slices, or null for all. */
function drawTimeline(range, onSelect) {
	const box = d3.select("#timeline"), width = Math.max(box.node().clientWidth, 3 * LANE.left);
	const height = LANE.axis + Math.max(lanes.length, 1) * (LANE.height + LANE.gap);
	const x = d3.scaleLinear([0, profile.slices], [LANE.left, width - LANE.right]);
	const seconds = x.copy().domain([profile.from_s, profile.from_s + profile.length_s]);
	const svg = box.select("svg").text("").attr("width", width).attr("height", height);
	const brush = d3.brushX().extent([[LANE.left, LANE.axis], [x(profile.slices), height]]);

	drawLanes(sizeCanvas(box.select("canvas").node(), width, height), x);
	svg.append("g").attr("transform", `translate(0,${LANE.axis - 2})`)
		.call(d3.axisTop(seconds).tickFormat(time => d3.format("~f")(time) + " s"));
	const area = svg.append("g").call(brush).call(brush.move, range?.map(x));

	brush.on("end", () => {
		// Snapping moves the brush, which ends here again.
		if (d3.event.sourceEvent?.type === "end")
			return;
		const slices = d3.event.selection?.map(pixel => Math.round(x.invert(pixel)));
		const chosen = slices && slices[0] < slices[1] ? slices : null;

		area.call(brush.move, chosen?.map(x));
		onSelect(chosen);
	});
}
