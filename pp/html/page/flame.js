// SPDX-License-Identifier: GPL-3.0-or-later
// Drawing the flame graph, and using it with a pointer or the keyboard.

const ROW = 19; // pixels
const flame = { selection: null, graph: null, rows: [], cursor: null };

const depthOf = cell => cell.frame.depth + (cell.rest ? 1 : 0);

function labelOf({ frame: { fn }, rest }) {
	const name = data.functions.name[fn], kind = data.functions.kind[fn];

	if (rest)
		return `${formatCount(rest.length)} narrower`;
	return name === `[${LAYERS[kind]}]` && data.functions.image[fn] ? `[${placeOf(fn)}]` : shortName(fn);
}

function colourOfCell({ frame, rest }) {
	if (rest)
		return rest.some(child => child.holdsMatch) ? colours.match : colours.cut;
	if (flame.selection.matches?.[frame.fn])
		return colours.match;
	if (!comparison)
		return colourOfKind(frame.fn);
	return frame.isLowerBound ? colours.merged : colourOfChange(judge(frame.amount));
}

function paintFlame() {
	const box = byId("flame-box"), chosen = view.function ? functionOf(view.function) : -1;
	// It never ends above what is in sight, or the box would scroll back.
	const height = Math.max(flame.rows.length * ROW, Math.floor(box.scrollTop) + box.clientHeight);
	const context = sizeCanvas(byId("flame"), box.clientWidth, height);

	context.strokeStyle = colours.text;
	for (const cell of flame.rows.flat()) {
		const { frame, x, width } = cell, y = depthOf(cell) * ROW;

		context.globalAlpha = depthOf(cell) < flame.graph.focus.depth ? 0.6 : 1;
		context.fillStyle = colourOfCell(cell);
		context.fillRect(x, y, Math.max(width - 1, MIN_WIDTH), ROW - 1);
		context.globalAlpha = 1;
		if (frame.fn === chosen && !cell.rest)
			context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0), ROW - 2);
		if (width > 28)
			drawLabel(context, labelOf(cell), x + 4, y + ROW / 2, width - 8);
	}
	if (flame.graph.isEmpty)
		drawLabel(context, flame.selection.uncertain ? "What is selected was merged." : "Nothing is selected.",
			4, (flame.rows.length + 0.7) * ROW, box.clientWidth);
}

function describeAmount(amount, depth, isLowerBound) {
	const { root, focus } = flame.graph, atLeast = isLowerBound ? "at least " : "";
	const share = (whole, name) => `${formatPercent(amount.value, whole.amount.value, isLowerBound)} of ${name}`;

	if (comparison)
		return isLowerBound ? ["Some of it is in merged frames, so its change is unknown."] : describeChange(amount);
	return [focus !== root && depth > focus.depth && share(focus, `the zoom, ${shorten(data.functions.name[focus.fn], 40)}`),
		share(root, describeScope(BY[zoomField()])),
		`${atLeast}${formatWithUnit(amount.value)}${isOffCpu ? "" : `, ${plural(amount.samples, "sample")}`}`];
}

function describeCell(cell) {
	const { frame, rest } = cell, kind = data.functions.kind[frame.fn];

	if (rest)
		return [`${plural(rest.length, "frame")} too narrow to draw${rest.some(child => child.holdsMatch) ? ", with matches" : ""}. Choose it to see them.`,
			...describeAmount(addAmounts(rest.map(child => child.amount)), depthOf(cell), false)];
	return [data.functions.name[frame.fn], data.functions.image[frame.fn], frame.fn && (kind < IDLE ? `layer ${LAYERS[kind]}` : TERMS[kindName(frame.fn)]),
		...describeAmount(frame.amount, frame.depth, frame.isLowerBound)];
}

function zoomTo(cell) {
	if (cell)
		go({ [zoomField()]: pathTo(cell.frame), narrower: cell.rest ? String(cell.rank + 1) : "" });
}

/** A block may lie over the end of the frame before it. */
const cellAt = (x, depth) => flame.rows[depth]?.findLast(cell => x >= cell.x && x < cell.x + cell.width);

function revealRow(depth) {
	const box = byId("flame-box");

	if (depth * ROW < box.scrollTop || (depth + 1) * ROW > box.scrollTop + box.clientHeight)
		box.scrollTop = depth * ROW - box.clientHeight / 3;
}

/** The keyboard's cursor. It is shown only while the keyboard is in use. */
function moveCursor(cell) {
	if (!cell)
		return;
	flame.cursor = cell;
	Object.assign(byId("flame-cursor").style, { left: cell.x + "px", top: depthOf(cell) * ROW + "px", width: cell.width + "px", height: ROW + "px" });
	if (!byId("flame").matches(":focus-visible"))
		return;
	revealRow(depthOf(cell));
	const { left, bottom } = byId("flame-cursor").getBoundingClientRect();

	showTooltip(describeCell(cell), left, bottom - 12);
}

function listenToFlame() {
	const canvas = byId("flame"), under = ({ offsetX, offsetY }) => cellAt(offsetX, Math.floor(offsetY / ROW));
	const beside = step => {
		const row = flame.rows[depthOf(flame.cursor)];

		moveCursor(row[row.indexOf(flame.cursor) + step]);
	};

	canvas.onclick = event => zoomTo(under(event));
	canvas.onmousemove = event => under(event) ? showTooltip(describeCell(under(event)), event.clientX, event.clientY) : hideTooltip();
	canvas.addEventListener("focusin", event => {
		event.stopPropagation();
		moveCursor(flame.cursor);
	});
	canvas.onkeydown = onKeys({
		ArrowLeft: () => beside(-1),
		ArrowRight: () => beside(1),
		ArrowUp: () => moveCursor(flame.rows[depthOf(flame.cursor) - 1]
			?.find(({ frame, rest }) => !rest && frame === (flame.cursor.rest ? flame.cursor.frame : flame.cursor.frame.parent))),
		ArrowDown: () => moveCursor(!flame.cursor.rest && flame.rows[depthOf(flame.cursor) + 1]
			?.find(({ frame, rest }) => (rest ? frame : frame.parent) === flame.cursor.frame)),
		Enter: () => zoomTo(flame.cursor),
		Backspace: () => go({ [zoomField()]: view[zoomField()].slice(0, view.narrower ? Infinity : -1) }),
	});
}

function drawFlame(selection) {
	const graph = buildGraph(selection), { rows, skipped } = layOut(graph, byId("flame-box").clientWidth);
	const enlarged = skipped === undefined ? "" : ` Enlarged: the frames after the widest ${formatCount(skipped)}.`;

	Object.assign(flame, { selection, graph, rows });
	byId("flame-caption").textContent = (comparison ? `Width is before plus after, in ${unit().name}: ${describeScope(0)}.` :
		`The ${graph.focus.parent || graph.isEmpty ? "zoom" : "graph"} is ${formatWithUnit(selection.total.value)}: ${describeScope(0)}.`) + enlarged;
	paintFlame();
	revealRow(graph.focus.depth);
	moveCursor(rows[graph.focus.depth][0]);
}
