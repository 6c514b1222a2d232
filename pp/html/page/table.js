// SPDX-License-Identifier: GPL-3.0-or-later
// A sortable table, and its usual columns.
//
// A column has a `name`, `help`, a `width` in pixels, `rank(row)` to sort by, and `fill(cell, row)`.

const FIRST_ROWS = 50, MORE_ROWS = 200;
const rowLimits = {};

const nameColumn = (name, help, nameOf) => ({
	name, help, width: 120, isText: true, rank: nameOf,
	fill: (cell, row) => cell.text(nameOf(row)).attr("title", nameOf(row)),
});

/** `onClick(row, event)` is for a column whose cells choose more than their row does. */
function shareColumn({ name, help, amountOf, whole, colour, isLowerBound = () => false, onClick }) {
	return {
		name, help, width: 50 + 5.5 * formatValue(d3.sum(data.accounts.value)).length, rank: row => amountOf(row).value,
		fill(cell, row, key) {
			const { value } = amountOf(row), isBound = isLowerBound(row);

			if (!value && !isBound)
				return cell.text("–").classed("empty", true);
			const holder = onClick ? addButton(cell, `${key}\t${name}`, "", event => onClick(row, event)) : cell;

			holder.text(formatPercent(value, whole.value, isBound) + " ").append("span").text((isBound ? "≥" : "") + formatValue(value));
			cell.style("background", translucent(colours[colour], 0.1 + 0.8 * Math.sqrt(value / whole.value)));
		},
	};
}

/** The columns for an amount: its share, or in a comparison what it was and what it became. */
const amountColumns = spec => comparison ? changeColumns(spec) : [shareColumn(spec)];

/** In the address, an order is a column's name, after a minus if the largest comes first. */
function sortRows(rows, columns, order) {
	const column = columns.find(({ name }) => name === order.replace(/^-/, "")), sign = order[0] === "-" ? -1 : 1;

	return rows.map(row => ({ row, rank: column.rank(row) }))
		.sort((a, b) => sign * d3.ascending(a.rank, b.rank)).map(({ row }) => row);
}

function addHeadings(table, id, columns, order) {
	const row = table.append("thead").append("tr");

	for (const { name, help, isText } of columns) {
		const [first, second] = isText ? [name, `-${name}`] : [`-${name}`, name];
		const cell = row.append("th").attr("scope", "col").classed("text", isText)
			.attr("aria-sort", order === name ? "ascending" : order === `-${name}` ? "descending" : null);

		addButton(cell, `\tsort ${name}`, name, () => go({ [`sort-${id}`]: order === first ? second : first }))
			.attr("data-help", help).attr("aria-description", help);
	}
}

function addRow(body, row, { columns, keyOfRow, isChosen, onClick }) {
	const line = body.append("tr").classed("chosen", isChosen(row)).on("click", () => onClick(row, d3.event)), key = keyOfRow(row);

	for (const [i, column] of columns.entries()) {
		const cell = line.append("td").attr("data-label", column.name).classed("text", column.isText);

		column.fill(i ? cell : addButton(cell, key, "", event => onClick(row, event)).attr("aria-pressed", isChosen(row)), row, key);
	}
}

/**
 * Fill the section `id`. `spec` has the `columns`, the `rows`, their usual `order`, a `caption`, and
 * for a row `keyOfRow`, `isChosen` and `onClick`. It may have a `last` row, words for when it is `empty`,
 * and `isPinned` for the rows that are shown however far down they come.
 */
function drawTable(id, spec) {
	const { columns, rows, caption, isChosen, isPinned = isChosen, last, empty = "Nothing is selected." } = spec;
	const section = d3.select(byId(id)), box = section.select(".scroll"), width = d3.sum(columns, column => column.width);
	const asked = view[`sort-${id}`], order = columns.some(({ name }) => [name, `-${name}`].includes(asked)) ? asked : spec.order;
	const shown = sortRows(rows, columns, order).filter((row, i) => i < (rowLimits[id] ?? FIRST_ROWS) || isPinned(row));

	section.select(".caption").text(caption);
	// The columns alone decide the layout, so that no filter moves what is below.
	section.style("--width", width).classed("cards", width > document.body.clientWidth);
	refill(box.node(), () => {
		const table = box.text("").append("table");

		addHeadings(table, id, columns, order);
		const body = table.append("tbody"), note = () => body.append("tr").append("td").attr("class", "note").attr("colspan", columns.length);

		for (const row of shown)
			addRow(body, row, spec);
		if (!rows.length)
			note().text(empty);
		if (shown.length < rows.length)
			addButton(note(), "\tmore", `Show more of the other ${formatCount(rows.length - shown.length)}`, () => {
				rowLimits[id] = (rowLimits[id] ?? FIRST_ROWS) + MORE_ROWS;
				drawTable(id, spec);
			});
		if (last !== undefined && rows.length)
			addRow(table.append("tfoot"), last, spec);
	});
}

/** The order by an amount whose columns are called `name`. */
const largestFirst = name => comparison ? `-${changeName(name, "change")}` : `-${name}`;
