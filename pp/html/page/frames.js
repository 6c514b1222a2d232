// SPDX-License-Identifier: GPL-3.0-or-later
// The flame graph's frames, and where they go. A frame's children are found only once it is drawn.

const MIN_WIDTH = 1, MIN_BLOCK_WIDTH = 8, MIN_PARENT_WIDTH = 32; // in pixels
const MANY_CHILDREN = 200; // so many slivers would tell nothing
const NARROWER_PAGE = 20; // how many of a block's frames a click on it shows

const newFrame = (parent, fn, amount) => ({ parent, fn, amount, depth: parent ? parent.depth + 1 : 0, children: null });

/** The graph from the domains down to the innermost functions. */
function calleeTree(selection) {
	const { nodes, matches } = selection, { total } = selection.sumNodes(view.zoom.length ? BY.zoom : 0);
	const holdsMatch = new Uint8Array(nodes.count);

	for (let node = nodes.count - 1; matches && node; node--)
		holdsMatch[nodes.parent[node]] |= holdsMatch[node] |= matches[nodes.fn[node]] && total.value(node) > 0;
	return {
		root: Object.assign(newFrame(null, 0, total.at(0)), { node: 0 }),
		expand(frame) {
			const children = [];

			for (let node = frame.node + 1; node < nodes.end[frame.node]; node = nodes.end[node])
				if (total.value(node))
					children.push(Object.assign(newFrame(frame, nodes.fn[node], total.at(node)), { node, holdsMatch: holdsMatch[node] }));
			return children;
		},
	};
}

/** The inverted graph. A frame holds its stacks' innermost nodes, and the nodes that the walk up has reached. */
function callerTree(selection) {
	const { nodes, isMatched } = selection, { own, total } = selection.sumNodes(view.leaf.length ? BY.leaf : 0);
	const leaves = d3.range(1, nodes.count).filter(node => own.value(node));
	const sums = new Amounts(data.functions.count), childOfFunction = new Array(data.functions.count);

	return {
		root: Object.assign(newFrame(null, 0, total.at(0)), { leaves, cursors: leaves }),
		expand(frame) {
			const children = [];

			frame.cursors.forEach((node, i) => {
				const fn = nodes.fn[node];

				if (!node)
					return;
				if (childOfFunction[fn]?.parent !== frame) {
					children.push(childOfFunction[fn] = Object.assign(newFrame(frame, fn), { leaves: [], cursors: [], holdsMatch: 0 }));
					sums.set(fn, 0, 0, 0);
				}
				childOfFunction[fn].leaves.push(frame.leaves[i]);
				childOfFunction[fn].cursors.push(nodes.parent[node]);
				childOfFunction[fn].holdsMatch |= isMatched[node];
				sums.add(fn, own, frame.leaves[i]);
			});
			for (const child of children) {
				child.amount = sums.at(child.fn);
				child.isLowerBound = frame.isLowerBound ||
					(frame.parent ? frame.depth === 1 && selection.hides(frame.fn, HIDDEN_CALLERS) : selection.hides(child.fn, HIDDEN_OWN));
			}
			frame.leaves = frame.cursors = null;
			return children;
		},
	};
}

function childrenOf(graph, frame) {
	return frame.children ??= graph.expand(frame).sort((a, b) => b.amount.value - a.amount.value || a.fn - b.fn);
}

/** The field of the view that holds this graph's own zoom. The other one is a filter. */
const zoomField = () => view.inverted ? "leaf" : "zoom";

/** Its `focus` is the zoomed frame or, if that has no samples, the nearest above it that has. */
function buildGraph(selection) {
	const graph = view.inverted ? callerTree(selection) : calleeTree(selection), path = view[zoomField()];

	graph.focus = graph.root;
	for (const fn of path.map(functionOf)) {
		const next = childrenOf(graph, graph.focus).find(child => child.fn === fn);

		if (!next)
			break;
		graph.focus = next;
	}
	graph.isEmpty = graph.focus.depth < path.length || !graph.root.amount.value;
	return graph;
}

function pathTo(frame) {
	return frame.parent ? [...pathTo(frame.parent), keyOf(frame.fn)] : [];
}

const valueOf = frames => d3.sum(frames, frame => frame.amount.value);

/** Place a frame's children from rank `first` up to `end`, and a block for all that follow. */
function placeChildren(graph, { frame, x, width }, scale, first, end) {
	const children = childrenOf(graph, frame), right = x + width, cells = [];
	const narrowest = children.length > MANY_CHILDREN ? MIN_BLOCK_WIDTH / 2 : MIN_WIDTH;

	for (let i = first; i < Math.min(end, children.length) && children[i].amount.value * scale >= narrowest; i++) {
		cells.push({ frame: children[i], x, width: children[i].amount.value * scale });
		x += cells.at(-1).width;
	}
	if (first + cells.length === children.length)
		return cells;
	// The block must be wide enough to click, and takes in the frames that it would hide.
	const least = Math.min(MIN_BLOCK_WIDTH, Math.max(MIN_WIDTH, width * MIN_BLOCK_WIDTH / MIN_PARENT_WIDTH));

	while (cells.length && cells.at(-1).x > right - least - MIN_WIDTH)
		x = cells.pop().x;
	const rest = children.slice(first + cells.length), blockWidth = Math.min(width, Math.max(least, Math.min(valueOf(rest) * scale, right - x)));

	return [...cells, { frame, rest, rank: first + cells.length, x: Math.min(x, right - blockWidth), width: blockWidth }];
}

/** The row below the focus. After a click on its block, that row starts further on, and is enlarged. */
function placeFirstRow(graph, width) {
	const children = childrenOf(graph, graph.focus), cell = { frame: graph.focus, x: 0, width };
	const first = Math.floor(view.narrower) - 1;

	if (!(first >= 0 && first < children.length))
		return { scale: width / graph.focus.amount.value, row: placeChildren(graph, cell, width / graph.focus.amount.value, 0, Infinity) };
	const end = first + NARROWER_PAGE, scale = width * (end < children.length ? 0.85 : 1) / valueOf(children.slice(first, end));

	return { scale, first, row: placeChildren(graph, cell, scale, first, end) };
}

/** Rows of cells. A cell is a frame, or has the `rest` of a frame's children, which are too narrow to draw. */
function layOut(graph, width) {
	const rows = [];

	for (let frame = graph.focus; frame; frame = frame.parent)
		rows[frame.depth] = [{ frame, x: 0, width }];
	if (graph.isEmpty)
		return { rows };
	let { scale, first, row } = placeFirstRow(graph, width);

	for (; row.length; row = row.flatMap(cell => cell.rest ? [] : placeChildren(graph, cell, scale, 0, Infinity)))
		rows.push(row);
	return { rows, skipped: first };
}
