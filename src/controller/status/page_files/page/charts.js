// The three small charts of the fleet: heartbeats, renewals, and why hosts are excluded.
import { hrefWith } from "./address.js";
import { flapCount, renewalLatency } from "./counters.js";
import { el } from "./dom.js";
import { count, counted, span } from "./format.js";
import { bars, card, link, note, segment, unknown } from "./parts.js";
import { VERDICT_TONES } from "./standing.js";

const QUANTILES = Object.entries({ median: 0.5, p95: 0.95, p99: 0.99, worst: 1 });

function heartbeatAges({ metrics, fleet: { timing } }) {
  const stale = timing.stale_after_ms / 1000, ttl = timing.lease_ttl_ms / 1000;
  const scale = 1.2 * Math.max(stale, ttl), hosts = metrics.get("tenure_heartbeat_age_seconds_count");
  if (!hosts) return note(hosts === 0 ? "No host has sent one yet." : "Unknown.");
  return [
    bars("ages", QUANTILES.map(([label, quantile]) => {
      const age = metrics.get(`tenure_heartbeat_age_seconds{quantile="${quantile}"}`);
      return [label, [segment(age >= stale ? "bad" : "good", 0, age / scale),
                      segment("warn", stale / scale), segment("plain", ttl / scale)], span(age)];
    })),
    note(`The marks: stale at ${span(stale)}; a lease lasts ${span(ttl)}. `,
         `${counted(flapCount(), "flap")} since the controllers started.`),
  ];
}

function renewals({ fleet: { timing } }) {
  const { buckets, seconds } = renewalLatency(), total = buckets.at(-1).count;
  if (!total) return note("No host has reported any yet.");
  return [
    bars("latency", QUANTILES.map(([label, quantile]) => {
      const index = buckets.findIndex((bucket) => bucket.count >= quantile * total);
      const { bound } = buckets[index], isSlow = bound * 1000 > timing.renew_interval_ms / 4;
      return [label, segment(isSlow ? "bad" : "good", 0, (index + 1) / buckets.length),
              bound === Infinity ? `> ${span(buckets.at(-2).bound)}` : `≤ ${span(bound)}`];
    })),
    note(`${counted(total, "renewal")} ${seconds ? `in ${span(seconds)}` : "since the controllers started"}; a log scale.`),
  ];
}

function exclusions({ address, data: { standing } }) {
  const reasons = Object.entries(standing.excluded).filter(([, hosts]) => hosts);
  if (!reasons.length) return el("p.note", { id: "excluded" }, "No host is excluded.");
  return bars("excluded", reasons.map(([reason, hosts]) => [
    link(hrefWith(address, { show: reason }), reason),
    segment(VERDICT_TONES[reason] ?? "warn", 0, Math.max(hosts / standing.hosts.total, 0.02)), count(hosts)]));
}

export const charts = (page) => el("div.row", { id: "charts" }, Object.entries({
  "Heartbeat age": heartbeatAges, "Renewal latency, on the hosts": renewals, "Excluded from placement": exclusions,
}).map(([title, chart]) => card(page, title, page.data ? chart(page) : unknown(page))));
