// SPDX-License-Identifier: GPL-3.0-or-later
// Spends its time in compiled JavaScript, in V8's builtins and in V8's C++.
'use strict';

function fib(n) {
	return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function parse(rows) {
	return JSON.parse(JSON.stringify(rows)).length;
}

function sortRows(rows) {
	return rows.slice().sort((a, b) => a.key - b.key)[0].key;
}

function serve(rows) {
	return fib(22) + parse(rows) + sortRows(rows);
}

const rows = Array.from({ length: 500 }, (_, i) => ({ key: i * 7919 % 1000, name: `row${i}` }));

console.log(process.pid);
for (const start = process.cpuUsage(); process.cpuUsage(start).user < 1e6 * (process.argv[2] ?? 0.8);)
	serve(rows);
