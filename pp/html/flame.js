// SPDX-License-Identifier: GPL-3.0-or-later
// The flame graph. A frame's children are found only once it is wide enough to draw.

const ROW = 18, MIN_WIDTH = 0.5, MATCH_COLOUR = "#d86fe0";
const MARKS = /^\[([a-z_.]{3,}|trap:.*)\]$/i; // such as [idle], and unlike [a-f] or [01]
const flame = { root: null, focus: null, rows: [], matches: null };
const functionName = fn => profile.functions[fn][0];
const withoutFile = name => name.slice(name.indexOf("#") + 1); // Xen's statics are FILE#NAME

const links = { child: new Uint32Array(nodes.count), sibling: new Uint32Array(nodes.count) };
for (let node = nodes.count - 1; node; node--) {
	links.sibling[node] = links.child[nodes.parent[node]];
	links.child[nodes.parent[node]] = node;
}

const newFrame = (parent, fn) =>
	({ parent, fn, depth: parent ? parent.depth + 1 : 0, value: 0, samples: 0, children: null });

/** Callees, from the sums of every node. */
function expandCallees(frame) {
	const children = [];

	for (let node = links.child[frame.node]; node; node = links.sibling[node])
		if (flame.value[node])
			children.push(Object.assign(newFrame(frame, nodes.fn[node]),
				{ node, value: flame.value[node], samples: flame.samples[node] }));
	return children;
}

/** Callers. A frame holds its groups, and for each the node that the walk up has reached. */
function expandCallers(frame) {
	const children = new Map();

	frame.cursors.forEach((node, i) => {
		if (!node)
			return;
		let child = children.get(nodes.fn[node]);
		const group = frame.groups[i];

		if (!child) {
			child = Object.assign(newFrame(frame, nodes.fn[node]), { groups: [], cursors: [] });
			children.set(child.fn, child);
		}
		child.groups.push(group);
		child.cursors.push(nodes.parent[node]);
		child.value += flame.selection.value[group];
		child.samples += flame.selection.samples[group];
	});
	frame.groups = frame.cursors = null;
	return [...children.values()];
}

function childrenOf(frame) {
	return frame.children ??= flame.expand(frame).sort((a, b) => b.value - a.value);
}

function buildFlame(selection, isInverted, showsIdle) {
	const shown = [];
	const value = new Float64Array(nodes.count), samples = new Float64Array(nodes.count);

	for (let group = 0; group < groups.count; group++) {
		if (!selection.value[group] || !groups.node[group] || (groups.layer[group] === IDLE && !showsIdle))
			continue;
		shown.push(group);
		value[groups.node[group]] += selection.value[group];
		samples[groups.node[group]] += selection.samples[group];
	}
	for (let node = nodes.count - 1; node; node--) {
		value[nodes.parent[node]] += value[node];
		samples[nodes.parent[node]] += samples[node];
	}
	const expand = isInverted ? expandCallers : expandCallees, path = [];
	const root = Object.assign(newFrame(null, 0), { node: 0, value: value[0], samples: samples[0] });

	if (isInverted)
		Object.assign(root, { groups: shown, cursors: shown.map(group => groups.node[group]) });
	// Stay zoomed in, as far as the same frames are still there.
	for (let frame = flame.focus; frame?.parent && expand === flame.expand; frame = frame.parent)
		path.unshift(frame.fn);
	Object.assign(flame, { selection, value, samples, expand, root, focus: root });
	for (const fn of path) {
		const next = childrenOf(flame.focus).find(child => child.fn === fn);
		if (!next)
			break;
		flame.focus = next;
	}
}

/**
 * By function, whether it matches. Text that some name holds is only text, since as a pattern
 * [hypercall mmu_update] would be any name with one of those letters.
 */
function findFunctions(text) {
	const names = profile.functions.map(([name], fn) => fn ? name.toLowerCase() : "");
	const literal = names.map(name => name.includes(text.toLowerCase()));
	const isWord = part => part === text || part.includes(" ") || MARKS.test(part);

	if (literal.includes(true))
		return literal;
	try {
		const pattern = new RegExp(text.replace(/(?<!\\)\[[^\]\\]*\]/g,
			part => isWord(part) ? `\\[${part.slice(1, -1)}\\]` : part), "i");

		return names.map((name, fn) => fn > 0 && pattern.test(name));
	} catch {
		return literal; // half a pattern
	}
}

/** Mark the functions that match, and return the value of the stacks that hold any. */
function searchFlame(text) {
	let value = 0;

	flame.matches = text ? findFunctions(text) : null;
	if (!text)
		return 0;
	const isCounted = new Uint8Array(nodes.count);

	for (let node = 1; node < nodes.count; node++) {
		const isBelowMatch = isCounted[nodes.parent[node]];

		isCounted[node] = isBelowMatch || flame.matches[nodes.fn[node]];
		value += isCounted[node] && !isBelowMatch ? flame.value[node] : 0;
	}
	return value;
}

/** Rows of frames, and the gaps that frames too narrow to draw would leave. */
function layOut(width) {
	const rows = [], gaps = [], scale = width / flame.focus.value;

	for (let frame = flame.focus; frame; frame = frame.parent)
		rows[frame.depth] = [{ frame, x: 0, width }];
	for (let row = rows[flame.focus.depth]; row.length; rows.push(row)) {
		const next = [];

		for (let { frame, x } of row) {
			const children = childrenOf(frame);
			let i = 0;

			for (; i < children.length && children[i].value * scale >= MIN_WIDTH; i++) {
				next.push({ frame: children[i], x, width: children[i].value * scale });
				x += children[i].value * scale;
			}
			const rest = children.slice(i), width = d3.sum(rest, child => child.value) * scale;

			if (width > 1)
				gaps.push({ depth: frame.depth + 1, x, width, count: rest.length });
		}
		row = next;
	}
	return { rows, gaps };
}

function drawFlame() {
	const canvas = document.getElementById("flame"), width = canvas.parentNode.clientWidth;

	Object.assign(flame, layOut(width));
	const context = sizeCanvas(canvas, width, flame.rows.length * ROW);

	for (const { depth, x, width, count } of flame.gaps) {
		context.fillStyle = COLOURS[CUT];
		context.fillRect(x, depth * ROW, width - 1, ROW - 1);
		if (width > 110)
			drawLabel(context, `${d3.format(",")(count)} narrower`, x + 4, (depth + 0.5) * ROW, width - 8);
	}
	for (const { frame, x, width } of flame.rows.flat()) {
		const kind = frame.fn ? profile.functions[frame.fn][2] : DOMAIN, y = frame.depth * ROW;

		context.globalAlpha = frame.depth < flame.focus.depth ? 0.55 : 1;
		context.fillStyle = flame.matches?.[frame.fn] ? MATCH_COLOUR : COLOURS[kind];
		context.fillRect(x, y, Math.max(width - 1, MIN_WIDTH), ROW - 1);
		if (width > 28)
			drawLabel(context, kind === XEN ? withoutFile(functionName(frame.fn)) : functionName(frame.fn), x + 4, y + ROW / 2, width - 8);
	}
	document.getElementById("reset-zoom").hidden = flame.focus === flame.root;
}

function frameAt({ offsetX, offsetY }) {
	return flame.rows[Math.floor(offsetY / ROW)]
		?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.frame;
}

function describeFrame(frame) {
	const [name, image] = profile.functions[frame.fn];
	const amount = `${formatPercent(frame.value, flame.root.value)} of the graph, ` +
		`${formatValue(frame.value)} ${isTimed ? "ms" : "events"}, ${d3.format(",")(frame.samples)} samples`;

	return [name, profile.images[image], amount].filter(Boolean).join("\n");
}
