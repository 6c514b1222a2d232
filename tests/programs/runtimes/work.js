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
while (process.cpuUsage().user < 800000)
	serve(rows);
