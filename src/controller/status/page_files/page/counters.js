// Counters belong to one controller, and behind a balancer each reading may come from another. So
// readings are kept apart by when their controller started, and only like is taken from like.

const WINDOW_MS = 300000;
const BUCKET = /^tenure_lease_renew_seconds_bucket\{le="(.*)"\}$/;
const samplesByController = new Map();

export function noteCounters(metrics) {
  const controller = metrics.get("tenure_start_time_seconds");
  const buckets = [...metrics].filter(([name]) => BUCKET.test(name))
    .map(([name, count]) => ({ bound: Number(name.match(BUCKET)[1].replace("+Inf", "Infinity")), count }));
  samplesByController.set(controller, [
    ...samplesByController.get(controller) ?? [],
    { at: Date.now(), buckets, flaps: metrics.get("tenure_host_flaps_total") }]);
  for (const [each, samples] of samplesByController) {
    const recent = samples.filter(({ at }) => at > Date.now() - WINDOW_MS);
    if (recent.length) samplesByController.set(each, recent);
    else samplesByController.delete(each);
  }
}

const total = (measure) =>
  [...samplesByController.values()].reduce((sum, samples) => sum + measure(samples.at(-1), samples[0]), 0);

export const flapCount = () => total((last) => last.flaps);

// The histogram of renewals over the last `seconds`. Until the page has seen it grow, it is that
// since the controllers started, and there are no seconds.
export function renewalLatency() {
  const all = [...samplesByController.values()].flat();
  const summed = (weightOfFirst) => all[0].buckets.map(({ bound }, index) => ({
    bound,
    count: total((last, first) => last.buckets[index].count - weightOfFirst * first.buckets[index].count),
  }));
  const times = all.map(({ at }) => at), grown = summed(1);
  return grown.at(-1).count > 0
    ? { buckets: grown, seconds: Math.round((Math.max(...times) - Math.min(...times)) / 1000) }
    : { buckets: summed(0) };
}
