// SPDX-License-Identifier: GPL-3.0-or-later
// The recordings and pages that the checks share, each made once.
const { execFileSync } = require("child_process");
const { existsSync, writeFileSync } = require("fs");
const { resolve } = require("path");
const { xenprof } = require("../page");

const ROOT = resolve(__dirname, "../../..");

exports.REAL = `${ROOT}/tests/data/manual/xenprof.data`;
exports.REAL_AFTER = `${ROOT}/tests/data/manual/after.data`;

/** See tests/programs/tools/example_recording.c. */
exports.example = (flavours, seconds = 4) => {
	const file = `${flavours}-${seconds}.data`;

	if (!existsSync(file))
		execFileSync("example_recording", [file, flavours, seconds]);
	return file;
};

/** `stacks` has lines of a count and frames, outermost first. They have no times. */
exports.imported = (name, stacks) => {
	writeFileSync(`${name}.txt`, stacks.map(([count, ...frames]) =>
		`zip 7 cycles:\n${frames.reverse().map(frame => `\t2010 ${frame} (/bin/zip)\n`).join("")}\n`.repeat(count)).join(""));
	xenprof("import", `${name}.txt`, "-o", `${name}.data`, "--name=box");
	return `${name}.data`;
};

exports.pageOf = (recording, ...options) => {
	const file = [recording.replace(/.*\//, ""), ...options].join("").replace(/\W/g, "-") + ".html";

	if (!existsSync(file))
		xenprof("export", recording, "-f", "html", "-o", file, ...options);
	return file;
};

/** See tests/tools/busy_host.c. */
exports.busyHost = (file, ...sizes) => {
	if (!existsSync(file))
		execFileSync(`${ROOT}/build/tools/busy_host`, [file, ...sizes]);
	return file;
};
