// SPDX-License-Identifier: GPL-3.0-or-later
// A stand-in for Pyroscope's push, with its default limits. It prints a line of JSON for each
// profile that it takes. While the file `status` exists, it answers with the status in that.
// Usage: node pyroscope.js PORT-FILE
'use strict';
const fs = require('fs');
const http = require('http');
const zlib = require('zlib');

function varint(cursor) {
	let value = 0;
	for (let scale = 1, byte = 128; byte & 128; scale *= 128) {
		byte = cursor.bytes.readUInt8(cursor.at++);
		value += (byte & 127) * scale;
	}
	return value;
}

// A protocol buffer's fields, as a function from a field's number to its values.
function decode(bytes) {
	const fields = [];
	for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length;) {
		const tag = varint(cursor), number = varint(cursor);
		(fields[tag >> 3] ??= []).push(tag & 7 ? bytes.subarray(cursor.at, cursor.at += number) : number);
	}
	return field => fields[field] ?? [];
}

function packed(bytes) {
	const values = [];
	for (const cursor = { bytes, at: 0 }; cursor.at < bytes.length;)
		values.push(varint(cursor));
	return values;
}

function require_(condition, why) {
	if (!condition)
		throw new Error(why);
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

function take(series) {
	const labels = Object.fromEntries(series(1).map(decode).map(l => [1, 2].map(i => utf8.decode(l(i)[0]))));
	const bytes = zlib.gunzipSync(decode(series(2)[0])(1)[0]);
	const profile = decode(bytes), samples = profile(2).map(decode);
	const strings = profile(6).map(text => utf8.decode(text));
	const locations = new Set(profile(4).map(location => decode(location)(1)[0]));
	const total = i => samples.reduce((sum, sample) => sum + packed(sample(2)[0])[i], 0);

	require_(labels.__name__ && labels.service_name, 'a label is missing');
	require_(Object.keys(labels).every(name => /^\w+$/.test(name)), 'a label has a bad name');
	require_(samples.length <= 16000, 'too many samples');
	require_(samples.every(sample => !sample(3).length), 'each label of a sample makes a series');
	require_(samples.every(sample => packed(sample(1)[0]).every(id => locations.has(id))), 'no such location');
	return { ...labels, strings, size: bytes.length, ms: Math.round(profile(9)[0] / 1e6), samples: total(0), ns: total(1) };
}

function push(request, body) {
	require_(request.url === '/push.v1.PusherService/Push', 'wrong path');
	require_(request.headers['content-type'] === 'application/proto', 'wrong type');
	const profiles = decode(body)(1).map(decode).map(take);

	require_(profiles.reduce((sum, profile) => sum + profile.size, 0) <= 2 << 20, 'over the burst');
	for (const profile of profiles)
		fs.writeSync(1, JSON.stringify({ ...profile, headers: request.headers }) + '\n');
}

const server = http.createServer((request, response) => {
	const pieces = [];

	request.on('data', piece => pieces.push(piece)).on('end', () => {
		const status = fs.existsSync('status') && fs.readFileSync('status', 'utf8').trim();

		try {
			if (!status)
				push(request, Buffer.concat(pieces));
			if (status !== 'silent')
				response.writeHead(+status || 200).end(status ? 'as told' : '');
		} catch (error) {
			response.writeHead(400).end(error.message);
		}
	});
}).listen(0, '127.0.0.1', () => fs.writeFileSync(process.argv[2], `${server.address().port}\n`));
