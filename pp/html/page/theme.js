// SPDX-License-Identifier: GPL-3.0-or-later
// Colours, light and dark, and drawing with them.

const PALETTE = {
	text: ["#1d2733", "#e6ebf1"], faint: ["#566372", "#9fabb8"], page: ["#ffffff", "#14181d"], panel: ["#f3f5f8", "#1f252c"],
	line: ["#c9d1d9", "#3a444f"], accent: ["#1f6fc0", "#6cb2f5"], match: ["#e08be8", "#9a2fa8"],
	xen: ["#ef8f78", "#a84a35"], kernel: ["#f2c75c", "#7f610d"], user: ["#86bde4", "#2b6591"], idle: ["#dde1e5", "#3b424a"],
	lost: ["#c5a0d8", "#6c4a82"], unobserved: ["#b4c4a8", "#4e6142"], domain: ["#b6c0cb", "#4d5a68"], process: ["#d0d7de", "#414c58"],
	cause: ["#f7c3b6", "#7a4538"], cut: ["#eceef0", "#2a3037"], container: ["#c3cdd7", "#47535f"], merged: ["#e3ded3", "#4a463c"],
	gap: ["#aab2bb", "#5a6470"], waiting: ["#b3246b", "#ff7ab8"], "on a CPU": ["#86bde4", "#2b6591"], waits: ["#eda3c6", "#8f3560"], capped: ["#c5a0d8", "#6c4a82"], "blocked threads": ["#8fd0b4", "#25705a"], qemu: ["#f2c75c", "#7f610d"],
	more: ["#f0705c", "#b5382a"], less: ["#5aa5e6", "#1f69ad"], noise: ["#dde1e5", "#3b424a"],
};
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const colours = {};

const variableOf = name => `--${name.replaceAll(" ", "-")}`;

/** The style sheet has each colour as a variable. */
function applyTheme() {
	const isDark = view.theme === "dark" || (view.theme !== "light" && prefersDark.matches), { style } = document.documentElement;

	style.colorScheme = isDark ? "dark" : "light";
	for (const [name, shades] of Object.entries(PALETTE))
		style.setProperty(variableOf(name), colours[name] = shades[+isDark]);
}

const translucent = (colour, opacity) => Object.assign(d3.rgb(colour), { opacity }).toString();

/** A canvas's context, sized in CSS pixels and cleared. */
function sizeCanvas(canvas, width, height) {
	// Browsers give up on a canvas much taller than this.
	const ratio = Math.min(devicePixelRatio, 32000 / height);
	const context = canvas.getContext("2d");

	Object.assign(canvas, { width: width * ratio, height: height * ratio });
	Object.assign(canvas.style, { width: width + "px", height: height + "px" });
	context.scale(ratio, ratio);
	context.font = "12px system-ui, sans-serif";
	context.textBaseline = "middle";
	return context;
}

function drawLabel(context, text, x, y, width) {
	let shown = text.slice(0, width / 3);

	while (shown.length > 2 && context.measureText(shown === text ? text : shown + "…").width > width)
		shown = shown.slice(0, shown.length > 24 ? shown.length * 0.95 : -1);
	context.fillStyle = colours.text;
	if (shown === text || shown.length > 2)
		context.fillText(shown === text ? text : shown + "…", x, y);
}
