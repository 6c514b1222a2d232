// SPDX-License-Identifier: GPL-3.0-or-later
// Searching for functions, and stepping through the frames that match.

const MARKS = /^\[([a-z_.]{3,}|trap:.*)\]$/i; // such as [idle], and unlike [a-f] or [01]
const lowerCaseNames = once(() => data.functions.name.map((name, fn) => fn ? name.toLowerCase() : ""));

/**
 * By function, whether it matches. Text that some name holds is only text, since as a pattern
 * [hypercall mmu_update] would be any name with one of those letters.
 */
const findFunctions = cached(text => {
	if (!text)
		return null;
	const names = lowerCaseNames(), lowerCase = text.toLowerCase(), literal = names.map(name => name.includes(lowerCase));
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
});

/** The outermost matching nodes within the zoom, the widest first. */
function listMatches(selection) {
	const { count, fn, end } = selection.nodes, { total } = selection.sumNodes(0), found = [];

	for (let node = 1; node < count;) {
		const isMatch = total.value(node) > 0 && selection.matches[fn[node]];

		if (isMatch)
			found.push(node);
		node = isMatch || !total.value(node) ? end[node] : node + 1;
	}
	return found.sort((a, b) => total.value(b) - total.value(a));
}

/** The steps through the matches, which last until the view changes in another way. */
let matchSteps = null;

const isStepping = () => matchSteps?.address === addressOf(view);

/** Zoom to the next match, or to the one before, however narrow it is. */
function stepToMatch(selection, step) {
	if (!selection.matches)
		return;
	if (!isStepping())
		matchSteps = { nodes: listMatches(selection), at: step > 0 ? -1 : 0 };
	if (!matchSteps.nodes.length)
		return;
	const changes = { zoom: [], inverted: false, narrower: "" };

	matchSteps.at = (matchSteps.at + step + matchSteps.nodes.length) % matchSteps.nodes.length;
	for (let node = matchSteps.nodes[matchSteps.at]; node; node = selection.nodes.parent[node])
		changes.zoom.unshift(keyOf(selection.nodes.fn[node]));
	matchSteps.address = addressOf({ ...view, ...changes });
	go(changes, "match");
}

function describeMatches({ matches, matched, total, mayHideMatches }) {
	if (!matches)
		return "";
	if (isStepping())
		return `Match ${formatCount(matchSteps.at + 1)} of ${formatCount(matchSteps.nodes.length)}`;
	if (comparison)
		return `Matches: ${sidesOf(matched).map(side => (mayHideMatches ? "≥" : "") + formatNumber(side.value)).join(" before, ")} after`;
	return `${formatPercent(matched.value, total.value, mayHideMatches)} of the ${view.zoom.length || view.leaf.length ? "zoom" : "graph"} matches`;
}

function drawSearch(selection) {
	// Setting it would move the caret.
	if (byId("search").value !== view.search)
		byId("search").value = view.search;
	byId("matches").textContent = describeMatches(selection);
	byId("only").disabled = !view.search;
	for (const [id, step] of [["previous-match", -1], ["next-match", 1]])
		Object.assign(byId(id), { disabled: !selection.matched.value, onclick: () => stepToMatch(selection, step) });
	byId("search").onkeydown = onKeys({ Enter: event => stepToMatch(selection, event.shiftKey ? -1 : 1) });
	byId("search").oninput = ({ target }) => go({ search: target.value }, "search");
}
