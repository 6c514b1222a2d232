// SPDX-License-Identifier: GPL-3.0-or-later
// The table of functions, and the chosen one's callers and callees.

/** Amounts by function, in which a stack counts once however often it recurs. */
class FunctionSums extends Amounts {
	constructor({ end }, totals) {
		super(data.functions.count);
		Object.assign(this, { end, totals, countedUntil: new Int32Array(data.functions.count) });
	}

	/** Nodes must come in their order, or at least each before those below it. */
	addNode(fn, node) {
		if (node < this.countedUntil[fn])
			return;
		this.countedUntil[fn] = this.end[node];
		this.add(fn, this.totals, node);
	}
}

function sumFunctions(selection, chosen) {
	const { nodes } = selection, { count, parent, fn, end } = nodes, byNode = selection.sumNodes(0);
	const own = new Amounts(data.functions.count);
	const [total, callers, callees] = d3.range(3).map(() => new FunctionSums(nodes, byNode.total));

	for (let node = 1; node < count; node = byNode.total.value(node) ? node + 1 : end[node]) {
		own.add(fn[node], byNode.own, node);
		total.addNode(fn[node], node);
		if (fn[node] === chosen)
			callers.addNode(fn[parent[node]], node);
		if (fn[parent[node]] === chosen)
			callees.addNode(fn[node], node);
	}
	return { own, total, callers, callees };
}

const placeOf = fn => data.functions.image[fn].replace(/.*\//, "") || kindName(fn);
/** Xen's statics are FILE#NAME. */
const shortName = fn => data.functions.kind[fn] === XEN ? data.functions.name[fn].replace(/^.*?#/, "") : data.functions.name[fn];
const colourOfKind = fn => colours[kindName(fn) === "waiting" ? "waits" : kindName(fn)];

function functionColumn(name) {
	const column = nameColumn(name, "A function, or in brackets a mark that is not code. Choose one to see its callers and callees.",
		fn => data.functions.name[fn]);

	return { ...column, width: 170, fill(cell, fn) {
		const kind = data.functions.kind[fn];

		cell.text(shortName(fn)).attr("title", data.functions.name[fn]).classed("swatch", true).style("--colour", colourOfKind(fn))
			.attr("data-help", kind >= IDLE ? TERMS[kindName(fn)] : null);
	} };
}

const imageColumn = { ...nameColumn("image", "The file that holds the code.", placeOf), width: 80 };

function drawRelatives(id, name, selection, chosen, sums, whole, rowSpec) {
	const spec = {
		name: "time", help: `The chosen function's time ${id === "callers" ? "when called by" : "that it spent in calls to"} this one.`,
		amountOf: fn => sums.at(fn), whole, colour: "process",
		isLowerBound: fn => selection.hides(id === "callers" ? chosen : fn, HIDDEN_CALLERS),
	};
	const about = chosen > 0 ? shorten(data.functions.name[chosen], 40) : "";

	drawTable(id, {
		...rowSpec, isChosen: () => false, order: largestFirst("time"),
		rows: d3.range(1, chosen > 0 ? data.functions.count : 0).filter(fn => sums.value(fn)),
		columns: [functionColumn(name), ...amountColumns(spec)],
		empty: view.function ? "None in this selection." : "Choose a function.",
		caption: !about ? "" : comparison ? `Of ${about}, in ${unit().name}.` :
			`Percent of the ${formatWithUnit(whole.value)} ${selection.hides(chosen, HIDDEN_TOTAL) ? "known to be " : ""}in ${about}.`,
	});
}

function drawFunctions(selection) {
	const chosen = view.function ? functionOf(view.function) : -1, { own, total, callers, callees } = sumFunctions(selection, chosen);
	const isListed = fn => total.value(fn) && !isHeading(fn) && (!selection.matches || view.only || selection.matches[fn]);
	const rowSpec = { keyOfRow: String, onClick: fn => go({ function: fn === chosen ? "" : keyOf(fn) }) };
	const amount = (name, help, sums, part) => ({ name, help, amountOf: fn => sums.at(fn), whole: selection.total, colour: "process",
		isLowerBound: fn => selection.hides(fn, part) });

	drawTable("functions", {
		...rowSpec, rows: d3.range(1, data.functions.count).filter(isListed), isChosen: fn => fn === chosen, order: largestFirst("own"),
		caption: describeWhole(selection.total, 0) + (selection.matches && !view.only ? " Only matches are listed." : ""),
		empty: selection.matches ? "No function here matches." : undefined,
		columns: [functionColumn("function"), imageColumn,
			...amountColumns(amount("own", "Time in the function's own code.", own, HIDDEN_OWN)),
			...amountColumns({ ...amount("total", "Time in the function and all that it calls. Recursion counts once.", total, HIDDEN_TOTAL),
				isBrief: true })],
	});
	drawRelatives("callers", "caller", selection, chosen, callers, total.at(Math.max(chosen, 0)), rowSpec);
	drawRelatives("callees", "callee", selection, chosen, callees, total.at(Math.max(chosen, 0)), rowSpec);
}
