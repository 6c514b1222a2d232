// SPDX-License-Identifier: GPL-3.0-or-later
// Drawing the timeline's lanes, and choosing a range of time or a domain in them.

const LANE_HEIGHT = 36, FIRST_LANES = 30, MORE_LANES = 100, MIN_DRAG = 4; // heights and drags in pixels
const timeline = { shown: [], limit: FIRST_LANES, cursor: { lane: 0, slice: 0 }, anchor: null };

/** A slice's value as a rate: CPUs kept busy, or events in a second. */
const rateOf = value => value / (profile.length_s / profile.slices) / (profile.is_timed ? 1e9 : 1);
const rateUnit = () => isOffCpu ? "vCPUs and threads" : profile.is_timed ? "CPUs in use" : `${profile.event} a second`;
const formatRate = rate => d3.format(rate >= 1e4 ? ".3~s" : ".3~r")(rate);
const laneName = ({ domain }) => domain !== ALL ? domainName(domain) : view.domain.length ? "chosen" : "all";

const listGaps = () => data.gaps.filter(({ host }) => !view.host.length || view.host.includes(host));

/** Waiting is no CPU time, so it is hatched. */
function hatching(context) {
	const tile = document.createElement("canvas"), pen = Object.assign(tile, { width: 4, height: 4 }).getContext("2d");

	pen.fillStyle = translucent(colours.waiting, 0.6);
	for (let i = 0; i < 4; i++)
		pen.fillRect(i, 3 - i, 1, 1);
	return context.createPattern(tile, "repeat");
}

function paintLane(canvas, lane, width, top) {
	const context = sizeCanvas(canvas, width, LANE_HEIGHT), edge = slice => Math.round(width * slice / profile.slices);
	const heights = new Float64Array(profile.slices);

	context.fillStyle = translucent(colours.gap, 0.5 / (view.host.length || data.hosts.length));
	for (const { range: [from, to] } of listGaps())
		context.fillRect(edge(from), 0, Math.max(edge(to) - edge(from), 1), LANE_HEIGHT);
	BANDS.forEach((name, band) => {
		context.fillStyle = name === "waiting" ? hatching(context) : colours[name];
		for (let slice = 0; slice < profile.slices; slice++) {
			const height = LANE_HEIGHT * rateOf(lane.values[slice * BANDS.length + band]) / top;

			if (height)
				context.fillRect(edge(slice), LANE_HEIGHT - (heights[slice] += height), edge(slice + 1) - edge(slice), height);
		}
	});
}

const niceTop = rate => d3.scaleLinear([0, rate * 0.999 || 1], [0, 1]).nice(5).domain()[1];

function addLane(parent, lane, width, top) {
	const row = parent.append("div").attr("class", "lane").classed("chosen", isChosenDomain(lane.domain));

	addButton(row, lane.domain, laneName(lane), event => chooseDomain(lane.domain, event))
		.attr("title", laneName(lane)).attr("aria-pressed", isChosenDomain(lane.domain));
	row.append("div").attr("class", "scale").selectAll("span").data([formatRate(top), "0"]).join("span").text(text => text);
	paintLane(row.append("canvas").datum(lane).node(), lane, width, top);
}

function drawAxis(width) {
	const ends = [0, profile.slices], count = Math.max(2, width / 110);
	const x = usesClock() ? d3.scaleUtc(ends.map(dateAt), [0, width]) : d3.scaleLinear(ends.map(secondsAt), [0, width]);
	const precision = profile.length_s < count ? ":%S.%L" : profile.length_s < 60 * count ? "%H:%M:%S" : "%H:%M";
	const clock = date => d3.utcFormat(d3.utcDay(date) < date ? precision : "%b %d")(date);
	const axis = d3.axisTop(x).ticks(count).tickSizeOuter(0).tickFormat(usesClock() ? clock : time => d3.format(",~f")(time) + " s");

	d3.select("#axis").attr("width", width).select("g").call(axis).selectAll("text")
		.attr("text-anchor", time => x(time) > width - 24 ? "end" : null);
}

function placeOverlay(id, range) {
	byId(id).hidden = !range;
	if (range)
		Object.assign(byId(id).style, { left: 100 * range[0] / profile.slices + "%", width: 100 * (range[1] - range[0]) / profile.slices + "%" });
}

function drawTimeline(selection) {
	const { lanes, sum, isPartial } = findLanes(selection.matches), width = byId("plot").clientWidth;
	const shown = lanes.filter((lane, i) => i < timeline.limit || isChosenDomain(lane.domain));
	// Each lane has its own scale, but a quiet one is not blown up to look busy.
	const highest = rateOf(d3.max(lanes, lane => lane.peak) ?? 0), leastTop = profile.is_timed ? Math.min(highest, 1) : highest / 10;

	timeline.shown = [sum, ...shown];
	byId("timeline-caption").textContent = (isPartial ? "At least this many " : "") + rateUnit() +
		(sum.values.some((value, i) => value && i % BANDS.length === WAITING_BAND) ? ", and above them waiting vCPUs" : "") +
		`${usesClock() ? ", by UTC" : ""}. Drag to choose a range, or click a lane.`;
	drawAxis(width);
	placeOverlay("range", view.time);
	refill(byId("timeline-box"), () => {
		const box = d3.select("#lanes").text("");

		addLane(d3.select("#sum-lane").text(""), sum, width, niceTop(rateOf(sum.peak)));
		for (const lane of shown)
			addLane(box, lane, width, niceTop(Math.max(rateOf(lane.peak), leastTop)));
		if (shown.length < lanes.length)
			addButton(box.append("div").attr("class", "lane note"), "more", `Show more of the other ${formatCount(lanes.length - shown.length)}`, () => {
				timeline.limit += MORE_LANES;
				drawTimeline(selection);
			});
	});
}

function describeSlice(lane, slice) {
	const bands = bandsIn(lane, slice), range = [slice, slice + 1], work = d3.sum(bands) - (bands[WAITING_BAND] ?? 0);
	const gaps = listGaps().filter(({ range: [from, to] }) => from < slice + 1 && to > slice).slice(0, 3);

	return [`${laneName(lane)}${lane.domain === ALL ? " domains" : ""}, ${formatRange(range)}`,
		profile.from_unix_s !== null && !profile.is_merged && (usesClock() ? formatSecondsRange : formatClockRange)(range),
		...gaps.map(gap => `Not recorded, ${formatRange(gap.range)}, on ${[gap.host, gap.reason].filter(Boolean).join(": ")}`),
		(work || !gaps.length) && `${gaps.length ? "At least " : ""}${formatRate(rateOf(work))} ${rateUnit()}: ${formatWithUnit(work)}`,
		...BANDS.map((name, band) => band !== WAITING_BAND && bands[band] && `    ${name}: ${formatPercent(bands[band], work)} of that`),
		bands[WAITING_BAND] &&
			`${data.thieves ? "" : "About "}${formatRate(bands[WAITING_BAND] / 1e9 / (profile.length_s / profile.slices))} vCPUs waiting for a CPU`,
		...describeThieves(lane.domain, slice)];
}

function listenToPointer(box) {
	const placeOf = ({ clientX }) => {
		const { left, width } = byId("plot").getBoundingClientRect();

		return Math.max(0, Math.min((clientX - left) / width * profile.slices, profile.slices));
	};
	const laneAt = ({ target }) => target.matches("canvas") ? d3.select(target).datum() : null;
	let start = null;
	const draggedRange = event => {
		const [from, to] = [placeOf(start), placeOf(event)].sort(d3.ascending), first = Math.min(Math.round(from), profile.slices - 1);

		return Math.abs(event.clientX - start.clientX) < MIN_DRAG ? null : [first, Math.max(Math.round(to), first + 1)];
	};

	box.onpointerdown = event => {
		if (event.button || !laneAt(event))
			return;
		start = event;
		event.target.setPointerCapture(event.pointerId);
	};
	box.onpointermove = event => {
		const range = start && draggedRange(event), slice = Math.min(Math.floor(placeOf(event)), profile.slices - 1);

		placeOverlay("range", range ?? view.time);
		placeOverlay("step", !range && laneAt(event) && [slice, slice + 1]);
		if (laneAt(event))
			showTooltip(range ? [formatRange(range)] : describeSlice(laneAt(event), slice), event.clientX, event.clientY);
	};
	box.onpointerup = event => {
		const pressed = start, range = start && draggedRange(event);

		start = null;
		placeOverlay("range", view.time);
		if (range)
			go({ time: rangeOrAll(...range) });
		else if (pressed)
			chooseDomain(laneAt(pressed).domain, event);
	};
	box.onpointercancel = box.onpointerleave = () => {
		start = null;
		placeOverlay("range", view.time);
		placeOverlay("step", null);
	};
}

function listenToKeys(plot) {
	const { cursor } = timeline, clamp = (value, count) => Math.max(0, Math.min(value, count - 1));
	const show = () => {
		const canvas = byId("timeline-box").querySelectorAll("canvas")[cursor.lane = clamp(cursor.lane, timeline.shown.length)];

		placeOverlay("step", [cursor.slice, cursor.slice + 1]);
		canvas.scrollIntoView({ block: "nearest" });
		showTooltip(describeSlice(timeline.shown[cursor.lane], cursor.slice),
			byId("step").getBoundingClientRect().left, canvas.getBoundingClientRect().bottom - 12);
	};
	const choose = (other, gesture) => go({ time: rangeOrAll(Math.min(other, cursor.slice), Math.max(other, cursor.slice) + 1) }, gesture);
	const move = (lanes, slices) => ({ shiftKey }) => {
		timeline.anchor = shiftKey ? timeline.anchor ?? cursor.slice : null;
		cursor.lane += lanes;
		cursor.slice = clamp(cursor.slice + slices, profile.slices);
		if (shiftKey && slices)
			choose(timeline.anchor, "time");
		show();
	};

	plot.addEventListener("focusin", event => {
		event.stopPropagation();
		show();
	});
	plot.onblur = () => placeOverlay("step", null);
	plot.onkeydown = onKeys({
		ArrowLeft: move(0, -1), ArrowRight: move(0, 1), ArrowUp: move(-1, 0), ArrowDown: move(1, 0),
		PageUp: move(0, -10), PageDown: move(0, 10), Home: move(0, -Infinity), End: move(0, Infinity),
		Enter: () => choose(cursor.slice), Escape: () => go({ time: null }),
	});
}

function listenToTimeline() {
	listenToPointer(byId("timeline-box"));
	listenToKeys(byId("plot"));
}
