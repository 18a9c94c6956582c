// Ways to repeat work, and statistics of the results.

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const mean = (values) => sum(values) / values.length;
/** By nearest rank, as the MiniSearch peer does it. */
export const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
export const median = (values) => percentile(values, 0.5);
export const medianOf = (records, field) => median(records.map((record) => record[field]));

/** Calls `work(index, worker)` for each index below `count`, `width` at a time, and gives the results in order. */
export async function inParallel(count, width, work) {
  const results = [];
  let next = 0;
  const workers = Array.from({ length: width }, async (_, worker) => {
    while (next < count) {
      const index = next++;
      results[index] = await work(index, worker);
    }
  });
  await Promise.all(workers);
  return results;
}

/** The milliseconds that each call took, in `duration` milliseconds of one call after another. */
export async function latencies(call, duration) {
  const times = [];
  const end = performance.now() + duration;
  do {
    const began = performance.now();
    await call();
    times.push(performance.now() - began);
  } while (performance.now() < end);
  return times;
}

/** Gives each contender's result of every round. They take turns, so that a slow spell falls on all alike. */
export async function inRounds(rounds, contenders, measure = (contender) => contender()) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of round % 2 ? names.toReversed() : names) results[name].push(await measure(contenders[name]));
  }
  return results;
}

/** For each call, once warm: the median of its rounds' medians, and the p99 of all its rounds, in milliseconds. */
export async function race(calls, quick) {
  await inRounds(1, calls, (call) => latencies(call, quick ? 50 : 1500));
  const results = await inRounds(quick ? 2 : 15, calls, (call) => latencies(call, quick ? 50 : 300));
  const summary = (rounds) => ({ p50: median(rounds.map(median)), p99: percentile(rounds.flat(), 0.99) });
  return Object.fromEntries(Object.entries(results).map(([name, rounds]) => [name, summary(rounds)]));
}
