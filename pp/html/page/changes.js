// SPDX-License-Identifier: GPL-3.0-or-later
// Amounts in a comparison. They are judged as pp/diff/diff.c judges its rows.

const sidesOf = ({ value, samples, before, samplesBefore }) =>
	[{ value: before, samples: samplesBefore }, { value: samples > samplesBefore ? value - before : 0, samples: samples - samplesBefore }];

const wholeSides = once(() => [0, 1].map(side => {
	const sum = column => d3.sum(column, (number, account) => data.accounts.side[account] === side ? number : 0);

	return { value: sum(data.accounts.value) * comparison.scales[side], samples: sum(data.accounts.samples) };
}));

function judge(amount) {
	const sides = sidesOf(amount), wholes = wholeSides(), [before, after] = sides.map(side => side.value);
	const steps = sides.map((side, i) => {
		const known = [side, wholes[i], wholes[1 - i]].find(({ value, samples }) => value && samples);

		return known ? known.value / known.samples : 1;
	});
	const sigmas = 2 * Math.abs(Math.sqrt(after + steps[1] * 3 / 8) - Math.sqrt(before + steps[0] * 3 / 8)) / Math.sqrt(steps[0] + steps[1]);
	// What is left of two equal sums is rounding.
	const change = Math.abs(after - before) > 1e-9 * before ? after - before : 0;
	const least = Math.max(comparison.min_percent_of_row * before, comparison.min_percent_of_all * d3.max(wholes, side => side.value));
	const isReal = sigmas > comparison.min_sigmas && 100 * Math.abs(change) >= least;

	return { before, after, change, verdict: !isReal ? "noise" : change > 0 ? "more" : "less" };
}

const formatChange = change => (change > 0 ? "+" : "") + formatNumber(change);
const formatGrowth = ({ before, change }) => before ? d3.format("+,.0%")(change / before) : "new";

/** Grey within the noise, and else the deeper the more of it changed. */
function colourOfChange({ before, after, change, verdict }) {
	return d3.interpolateRgb(colours.noise, colours[verdict])(0.35 + 0.65 * Math.abs(change) / Math.max(before, after));
}

function describeChange(amount) {
	const judged = judge(amount), [before, after] = sidesOf(amount);

	return [`${formatNumber(before.value)} before and ${formatNumber(after.value)} after, in ${unit().name}`,
		`${formatChange(judged.change)}, ${judged.before ? `${formatGrowth(judged)} of the figure before` : "all new"}. ${TERMS[judged.verdict]}`,
		`${plural(before.samples, "sample")} before and ${formatCount(after.samples)} after`];
}

const changeName = (name, part) => name === "time" ? part : `${name} ${part}`;

function changeColumns({ name, help, amountOf, isLowerBound = () => false, isBrief }) {
	const sideColumn = (part, side) => ({
		name: changeName(name, part), help, width: 75, rank: row => sidesOf(amountOf(row))[side].value,
		fill: (cell, row) => cell.text((isLowerBound(row) ? "≥" : "") + formatNumber(sidesOf(amountOf(row))[side].value)),
	});
	const change = {
		name: changeName(name, "change"), width: 135,
		help: `${help} After less before, and that as a percentage of before. Noise is what cannot be told from chance.`,
		rank(row) {
			const { change, verdict } = judge(amountOf(row));

			return isLowerBound(row) ? -Infinity : verdict === "noise" ? -1 / (1 + Math.abs(change)) : Math.abs(change);
		},
		fill(cell, row) {
			const judged = judge(amountOf(row));

			if (isLowerBound(row))
				return cell.text("unknown").attr("data-help", "Some of it is in merged frames.");
			cell.text(formatChange(judged.change) + " ").append("span").text(judged.verdict === "noise" ? "noise" : formatGrowth(judged));
			if (judged.verdict !== "noise")
				cell.style("background", colourOfChange(judged));
		},
	};

	return isBrief ? [change] : [sideColumn("before", 0), sideColumn("after", 1), change];
}
