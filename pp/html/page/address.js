// SPDX-License-Identifier: GPL-3.0-or-later
// The view, which lives in the page's address so that a link, a reload and Back all work.

const LISTS = ["host", "domain", "process", "layer", "zoom", "leaf"];
const TEXTS = ["search", "function", "narrower", "theme", "sort-overview", "sort-bill", "sort-layers", "sort-processes",
	"sort-functions", "sort-callers", "sort-callees", "sort-thieves", "sort-hosts"];
const FLAGS = ["inverted", "idle", "only"];

/** Those fields, and `time`: null, or the first slice and the one after the last. Only go() changes it. */
let view;
let lastGesture = null;

const secondsAt = slice => profile.from_s + profile.length_s * slice / profile.slices;

function readRange(text) {
	const sliceAt = seconds => Math.round((seconds - profile.from_s) / profile.length_s * profile.slices);
	const [from, to] = (/^([\d.]+)-([\d.]+)$/.exec(text) ?? []).slice(1).map(sliceAt);

	if (!profile.has_times || !(from <= to && from < profile.slices && to > 0))
		return null;
	return rangeOrAll(Math.max(from, 0), Math.min(Math.max(to, from + 1), profile.slices));
}

const rangeOrAll = (from, to) => to - from < profile.slices ? [from, to] : null;

function readAddress() {
	const fields = new URLSearchParams(location.hash.slice(1));

	view = Object.fromEntries([
		...LISTS.map(name => [name, fields.getAll(name)]),
		...TEXTS.map(name => [name, fields.get(name) ?? ""]),
		...FLAGS.map(name => [name, fields.get(name) === "1"]),
		["time", readRange(fields.get("time"))],
	]);
}

function addressOf(state) {
	const decimals = Math.max(3, 2 - Math.floor(Math.log10(profile.length_s / profile.slices)));

	return "#" + new URLSearchParams([
		...state.time ? [["time", state.time.map(slice => +secondsAt(slice).toFixed(decimals)).join("-")]] : [],
		...LISTS.flatMap(name => state[name].map(value => [name, value])),
		...TEXTS.filter(name => state[name]).map(name => [name, state[name]]),
		...FLAGS.filter(name => state[name]).map(name => [name, "1"]),
	]);
}

/** Change the view. The changes of one `gesture`, such as typing a word, are one step of Back. */
function go(changes, gesture = null) {
	const movesZoom = ["zoom", "leaf", "inverted"].some(name => name in changes);
	const address = addressOf({ ...view, ...movesZoom && { narrower: "" }, ...changes });

	if (address === addressOf(view))
		return;
	history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](null, "", address);
	dispatchEvent(new PopStateEvent("popstate"));
	lastGesture = gesture;
}

/** Call `draw` now, and whenever the address changes. */
function followAddress(draw) {
	onpopstate = () => {
		lastGesture = null;
		readAddress();
		draw();
	};
	onpopstate();
}

/** A click chooses `value` alone, or unchooses it. With Shift or Ctrl, the others stay chosen. */
function toggled(list, value, { shiftKey, ctrlKey, metaKey }) {
	if (shiftKey || ctrlKey || metaKey)
		return list.includes(value) ? list.filter(other => other !== value) : [...list, value];
	return list.length === 1 && list[0] === value ? [] : [value];
}

// The address has functions by name, so that a link also fits another export of the recording.

function functionsNamed(name) {
	const found = [];

	for (let fn = 0; (fn = data.functions.name.indexOf(name, fn + 1)) > 0;)
		found.push(fn);
	return found;
}

const fullKeyOf = fn => [data.functions.name[fn], KINDS[data.functions.kind[fn]], data.functions.image[fn]].join("\t");
const keyOf = fn => functionsNamed(data.functions.name[fn]).length > 1 ? fullKeyOf(fn) : data.functions.name[fn];
const nameInKey = key => key.split("\t")[0];

/** -1 if there is none. */
function functionOf(key) {
	const found = functionsNamed(nameInKey(key));

	return (key.includes("\t") ? found.find(fn => fullKeyOf(fn) === key) : found[0]) ?? -1;
}
