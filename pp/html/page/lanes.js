// SPDX-License-Identifier: GPL-3.0-or-later
// The timeline's figures: what each domain did in each slice, within the filters on stacks.

/** A lane has a value for each of these in each slice. They are stacked in this order. */
const BANDS = isOffCpu ? CHARGES : ["user", "kernel", "xen", "lost", "unobserved", "waiting"];
const BAND_OF_LAYER = LAYERS.map(name => BANDS.indexOf(name));
/** The band that is drawn above the page's own time, and is no part of it. */
const WAITING_BAND = isOffCpu ? -1 : BANDS.indexOf("waiting");

const bandOf = account => isOffCpu ? data.accounts.charge[account] : BAND_OF_LAYER[data.accounts.layer[account]];

/** shareTime() for each slice alone, by domain, as far as it is asked for. */
const sharesBySlice = [];

function sharesOf(domain) {
	if (!sharesBySlice[domain]) {
		const shares = d3.range(profile.slices).map(slice => shareTime(domain, slice, slice + 1));

		sharesBySlice[domain] = { scale: Float64Array.from(shares, share => share.scale), unseen: shares.map(share => share.unseen) };
	}
	return sharesBySlice[domain];
}

const newLane = domain => ({ domain, values: new Float64Array(profile.slices * BANDS.length) });
const bandsIn = (lane, slice) => lane.values.subarray(slice * BANDS.length, (slice + 1) * BANDS.length);

function addSamples({ values }, band, group) {
	const { groups, cells } = data.sliced, account = groups.account[group];
	const { scale } = sharesOf(data.accounts.sampled_in[account]), perSample = data.accounts.perSample[account];

	for (let cell = groups.firstCell[group], slice = 0; cell < groups.firstCell[group + 1]; cell++) {
		slice += cells.step[cell];
		values[slice * BANDS.length + band] += cells.samples[cell] * perSample * scale[slice];
	}
}

function addSeries({ values }, band, series) {
	for (let slice = 0; slice < profile.slices; slice++)
		values[slice * BANDS.length + band] += Math.max(0, series[slice]);
}

function measureLane(lane) {
	lane.total = lane.peak = 0;
	for (let slice = 0; slice < profile.slices; slice++) {
		const sum = sumOver(lane.values, slice * BANDS.length, (slice + 1) * BANDS.length);

		lane.total += sum;
		lane.peak = Math.max(lane.peak, sum);
	}
	return lane;
}

/** Every domain's lane, the busiest first, and whether merging may have hidden some of them. */
const sumLanes = cached((_, matches) => {
	const { groups } = data.sliced, { misses, uncertainties } = filterStacks(data.sliced, matches), { accounts } = data;
	const lanes = [], laneOf = domain => lanes[domain] ??= newLane(domain);
	let isPartial = false;

	for (let group = 0; group < groups.count; group++) {
		const account = groups.account[group], band = bandOf(account), miss = misses[group] & ~BY.domain;
		const domain = accounts.domain[account];

		if (band < 0 || miss) {
			isPartial ||= band >= 0 && !(miss & ~uncertainties[groups.node[group]]);
		} else if (accounts.samples[account]) {
			addSamples(laneOf(domain), band, group);
		} else {
			addSeries(laneOf(domain), band, data.unsampled.get(account));
			if (takesUnseen(account))
				addSeries(laneOf(domain), band, sharesOf(sourceOf(account)).unseen);
		}
	}
	for (const { domain, values } of isOffCpu || splitsDomains() || view.layer.length ? [] : listWaits())
		if (domain !== profile.host_domain && !data.domains.isLeftOut[domain] && !isOutsideZoom(domain))
			addSeries(laneOf(domain), WAITING_BAND, values);
	return { lanes: lanes.filter(Boolean).map(measureLane).filter(lane => lane.total).sort((a, b) => b.total - a.total), isPartial };
});

/** Those lanes, and `sum`: the lane of the chosen domains together. */
function findLanes(matches) {
	const found = sumLanes([view.host, view.process, view.layer, view.zoom, view.leaf, view.only && view.search], matches), sum = newLane(ALL);

	for (const { values } of found.lanes.filter(({ domain }) => !view.domain.length || isChosenDomain(domain)))
		for (let i = 0; i < values.length; i++)
			sum.values[i] += values[i];
	return { ...found, sum: measureLane(sum) };
}
