// SPDX-License-Identifier: GPL-3.0-or-later
// Numbers, times and terms, as the page writes them.

const TERMS = {
	xen: "Time in Xen: a domain's hypercalls, exits and traps, or the host's own interrupts.",
	kernel: `Time ${isOffCpu ? "whose stack ends " : ""}in a domain's kernel.`,
	user: `Time ${isOffCpu ? "whose stack ends " : ""}in a domain's programs.`,
	idle: "For a guest, the CPU time that it spends going to sleep. For Xen, CPUs with nothing to run.",
	lost: "Time whose samples were dropped, as when a ring was full.",
	unobserved: "Time that no sample describes, although none was lost.",
	domain: "A guest, dom0, or Xen itself.",
	host: "The machine that the work ran on.",
	process: "A program, by its name. Processes of one name are together.",
	cause: "Why Xen was entered.",
	cut: "Frames are missing here, as the stack could not be followed.",
	container: "The container of the processes below it.",
	merged: "Rare frames, joined to keep the page small. A hot innermost function stays below.",
	layer: "Where the CPU was: in Xen, a kernel or a program.",
	running: "Its vCPUs were on a CPU.",
	waiting: "Its vCPUs had work but no CPU. The guest calls this steal time.",
	blocked: "Its vCPUs had nothing to do.",
	offline: "Its vCPUs were kept from running: paused, over a cap, unplugged, or waiting for QEMU.",
	unknown: "Its vCPUs were in a state that this recording did not measure.",
	own: "The domain's own kernel and programs.",
	"Xen for it": "Xen's work on the domain's hypercalls, exits and traps.",
	backends: "Work done for it in other domains, such as its network, disks and QEMU.",
	"on a CPU": "It ran, and was not idle.",
	capped: "Its vCPUs had work, but were over the domain's cap.",
	"blocked threads": "Threads in uninterruptible sleep, as for a disk or a lock. Their times add up.",
	qemu: "Its vCPUs waited for the device model to answer a port or MMIO access.",
	shared: "Work of Xen, dom0 or a driver domain that is for no one guest.",
	gap: "Nothing was recorded then, on at least one host.",
	more: "It grew by more than chance explains.",
	less: "It shrank by more than chance explains.",
	noise: "The change is too small to tell from chance.",
};

const formatCount = d3.format(",");
const formatNumber = number => d3.format(Math.abs(number) >= (comparison ? 100 : 10) ? ",.0f" : comparison ? ".3~r" : ".2~r")(number);
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const shorten = (text, length) => text.length > length ? text.slice(0, length - 1) + "…" : text;

const usesSeconds = once(() => profile.is_timed && d3.sum(data.accounts.value) >= 1e12);

/** One unit serves the whole page, so that its numbers can be compared. */
const unit = once(() => {
	if (comparison || !profile.is_timed)
		return { name: comparison?.unit ?? profile.event, size: 1 };
	return usesSeconds() ? { name: `${profile.measure} s`, size: 1e9 } : { name: `${profile.measure} ms`, size: 1e6 };
});

const formatValue = value => value / unit().size >= 1e7 ? d3.format(".3~s")(value / unit().size) : formatNumber(value / unit().size);
const formatWithUnit = value => `${formatValue(value)} ${unit().name}`;

function formatPercent(part, whole, isLowerBound = false) {
	const share = whole ? part / whole : 0;

	if (share > 0 && share < 0.00005 && !isLowerBound)
		return "<0.01%";
	return (isLowerBound ? "≥" : "") + d3.format(share && share < 0.00995 ? ".2%" : ".1%")(share);
}

/** Seconds say little in a long recording, and nothing in several. */
const usesClock = () => profile.from_unix_s !== null && (profile.is_merged || profile.length_s >= 120);
const dateAt = slice => new Date(1000 * (profile.from_unix_s + secondsAt(slice) - profile.from_s));

function formatClockRange(range) {
	const [from, to] = range.map(dateAt), day = d3.utcFormat("%Y-%m-%d ");
	const clock = d3.utcFormat(profile.length_s < profile.slices ? "%H:%M:%S.%L" : "%H:%M:%S");
	const spansDays = day(dateAt(0)) !== day(dateAt(profile.slices));

	return `${spansDays ? day(from) : ""}${clock(from)} to ${day(to) === day(from) ? "" : day(to)}${clock(to)} UTC`;
}

function formatSecondsRange(range) {
	const format = d3.format(`.${Math.max(2, d3.precisionFixed(profile.length_s / profile.slices))}f`);

	return range.map(slice => `${format(secondsAt(slice))} s`).join(" to ");
}

const formatRange = range => usesClock() ? formatClockRange(range) : formatSecondsRange(range);

/** The filters in force. Each has the change of view that ends it. */
function listFilters() {
	const path = keys => keys.map(nameInKey);

	return [
		...["host", "domain", "process", "layer"].flatMap(name => view[name].map(value =>
			({ by: BY[name], label: name, value, undo: { [name]: view[name].filter(other => other !== value) } }))),
		view.time && { by: 0, label: "time", value: formatRange(view.time), undo: { time: null } },
		view.zoom.length && { by: BY.zoom, label: "zoom", value: path(view.zoom).at(-1), detail: path(view.zoom).join(" › "), undo: { zoom: [] } },
		view.leaf.length && { by: BY.leaf, label: "ending in", value: path(view.leaf).join(" ‹ "), undo: { leaf: [] } },
		view.only && view.search && { by: BY.match, label: "stacks with", value: view.search, undo: { only: false } },
	].filter(Boolean);
}

/** What a sum is of, if it ignores the filters in `ignored`. */
function describeScope(ignored) {
	const parts = listFilters().filter(({ by }) => !(by & ignored))
		.map(({ label, value }) => label === "time" ? value : `${label} ${shorten(value, 32)}`);
	const hidesIdle = !(ignored & BY.idle) && !view.idle && !view.layer.length && data.accounts.layer.includes(IDLE);

	return (parts.join(", ") || (comparison ? "all the work" : profile.is_filtered ? "the whole export" : "the whole recording")) +
		(hidesIdle ? ", idle aside" : "");
}

/** What the figures of a table or a graph are. */
function describeWhole(whole, ignored) {
	if (comparison)
		return `In ${unit().name}: ${describeScope(ignored)}. A percentage is of the figure before.`;
	return `Percent of ${formatWithUnit(whole.value)}: ${describeScope(ignored)}.`;
}
