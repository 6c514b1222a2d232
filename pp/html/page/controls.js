// SPDX-License-Identifier: GPL-3.0-or-later
// What all parts of the page share: the tooltip, and moving among buttons with the keyboard.

/** Show `lines` near a point of the window. Names only ever become text nodes. */
function showTooltip(lines, x, y) {
	const tooltip = byId("tooltip"), room = document.documentElement.clientWidth;

	tooltip.hidden = false;
	tooltip.textContent = lines.filter(Boolean).join("\n");
	tooltip.style.left = "0";
	tooltip.style.left = Math.max(0, Math.min(x + 12, room - tooltip.offsetWidth - 8)) + "px";
	tooltip.style.top = Math.max(0, y + 18 + tooltip.offsetHeight < innerHeight ? y + 18 : y - tooltip.offsetHeight - 12) + "px";
}

function hideTooltip() {
	byId("tooltip").hidden = true;
}

/** An element's data-help is shown on hover, on focus, and so on a touch. So is all of a caption that was cut. */
function explainTerms() {
	const explain = ({ target }) => {
		const isCut = target.matches(".caption") && (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight + 2);
		const term = isCut ? target : target.closest("[data-help]"), box = term?.getBoundingClientRect();

		if (term)
			showTooltip([term.dataset.help ?? term.textContent], box.left - 12, box.bottom - 14);
		else
			hideTooltip();
	};

	document.addEventListener("pointerover", explain);
	document.addEventListener("focusin", explain);
	document.addEventListener("focusout", hideTooltip);
	document.documentElement.addEventListener("mouseleave", hideTooltip);
}

/** `key` tells it from the others in its box, even after they are drawn again. */
function addButton(parent, key, text, onClick) {
	return parent.append("button").attr("data-key", key).attr("tabindex", -1).text(text).on("click", () => {
		d3.event.stopPropagation();
		onClick(d3.event);
	});
}

/** Refill a box of rows of buttons. It is one stop for Tab, and keeps its focus and its place. */
function refill(box, fill) {
	const { scrollTop } = box, key = box.contains(document.activeElement) && document.activeElement.dataset.key;

	fill();
	const buttons = [...box.querySelectorAll("button")];
	const stop = buttons.find(button => button.dataset.key === key) ?? buttons[0];

	if (stop)
		stop.tabIndex = 0;
	if (key)
		stop?.focus({ preventScroll: true });
	box.scrollTop = scrollTop;
	box.onkeydown = moveAmongButtons;
}

function moveAmongButtons(event) {
	const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];

	if (!move || event.altKey || !event.target.matches("button"))
		return;
	const rows = [...event.currentTarget.querySelectorAll("tr, .lane")]
		.map(row => [...row.querySelectorAll("button")]).filter(row => row.length);
	const from = rows.findIndex(row => row.includes(event.target)), row = rows[from + move[0]];
	const next = row?.[Math.min(rows[from].indexOf(event.target) + move[1], row.length - 1)];

	event.preventDefault();
	if (!next)
		return;
	event.target.tabIndex = -1;
	next.tabIndex = 0;
	next.focus();
}

/** Handlers by key, for an element's keydown. The browser keeps its own shortcuts. */
const onKeys = handlers => event => {
	if (!Object.hasOwn(handlers, event.key) || event.altKey || event.ctrlKey || event.metaKey)
		return;
	event.preventDefault();
	event.stopPropagation();
	handlers[event.key](event);
};
