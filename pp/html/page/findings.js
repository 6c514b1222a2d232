// SPDX-License-Identifier: GPL-3.0-or-later
// The report's findings. They are of all that was exported, whatever the view.

function drawFindings() {
	if (!profile.findings)
		return byId("findings")?.remove();
	const items = d3.select("#findings ol").selectAll("li").data(profile.findings).join("li");

	d3.select("#findings small").text(`${profile.findings.length ? "in" : "none in"} the whole ${profile.is_filtered ? "export" : "recording"}`);
	items.append("strong").text(({ text }) => text + " ");
	items.append("span").text(({ evidence }) => evidence + " ");
	items.filter(({ domain }) => data.domains.name.includes(domain)).append("button").text(({ domain }) => `Show ${shorten(domain, 32)}`)
		.on("click", ({ domain }) => go({ ...NO_FILTERS, domain: [domain] }));
	items.append("code").text(({ command }) => command);
}
