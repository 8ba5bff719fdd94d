// The status page. It only reads. Hosts and clients choose much of what it shows, so every string
// goes in as a text node, and none is ever parsed as markup.
"use strict";

const REFRESH_MS = 2000;
const HOSTS_SHOWN = 200;
const LATENCY_WINDOW_MS = 300000;
const TONES = { eligible: "good", draining: "calm", stale_heartbeat: "bad", expired_lease: "bad",
                cannot_start: "bad" };
const VERDICTS = ["eligible", "draining", "stale_heartbeat", "expired_lease", "cannot_start",
                  "missing_artifact", "spread", "insufficient_capacity", "kept_room"];

// For each band of a host's timeline, the kinds of event that set it and their tones.
const BANDS = {
  heartbeat: { host_registered: "bad", host_fresh: "good", host_stale: "bad" },
  lease: { host_registered: "bad", term_started: "good", term_ended: "bad" },
};

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const latencySamples = [];
let refreshTimer, latestRefresh = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function span(seconds) {
  if (seconds === undefined) return "never";
  const size = Math.abs(seconds);
  if (size < 1) return `${+(seconds * 1000).toFixed(1)} ms`;
  if (size < 120) return `${+seconds.toFixed(1)} s`;
  return size < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

async function get(path, query = {}) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(10000),
  });
  if (reply.ok) return path === "metrics" ? parseMetrics(await reply.text()) : reply.json();
  const body = await reply.json().catch(() => ({ error: `the answer was ${reply.status}` }));
  throw Object.assign(new Error(body.error), { status: reply.status });
}

function parseMetrics(text) {
  const samples = text.split("\n").filter((line) => line && !line.startsWith("#"));
  return new Map(samples.map((line) => line.split(" ")).map(([name, value]) => [name, +value]));
}

function segment(className, from, to) {
  const node = element("i", className);
  node.style.left = `${100 * Math.min(from, 1)}%`;
  if (to !== undefined) node.style.width = `${100 * (Math.min(to, 1) - from)}%`;
  return node;
}

const bar = (label, segments, value) =>
  [element("span", "", label), element("div", "track", ...segments), element("span", "", value)];

function fillTable(id, titles, rows) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => {
    const node = element(tag, "", cell);
    node.title = node.textContent;
    return node;
  }));
  byId(id).replaceChildren(element("thead", "", line("th", titles)),
                           element("tbody", "", ...rows.map((cells) => line("td", cells))));
}

function hostLink(id) {
  return id ? Object.assign(element("a", "", id), { href: `#${encodeURIComponent(id)}` }) : "";
}

function showTiles(metrics) {
  const tile = (label, name, tone) => element("div", "tile",
    element("b", metrics.get(name) ? tone : "", count(metrics.get(name))), element("span", "", label));
  const longest = metrics.get("tenure_queue_oldest_seconds");
  byId("tiles").replaceChildren(
    tile("hosts", "tenure_hosts", ""), tile("eligible", "tenure_hosts_eligible", "good"),
    tile("stale", "tenure_hosts_stale", "bad"), tile("fenced", "tenure_hosts_fenced", "bad"),
    tile("draining", "tenure_hosts_draining", "calm"),
    tile("flaps since start", "tenure_host_flaps_total", "warn"),
    tile(`sandboxes queued${longest ? `, for up to ${span(longest)}` : ""}`, "tenure_queue_length",
         "warn"));
}

function showAges(metrics) {
  const stale = metrics.get("tenure_stale_after_seconds");
  const ttl = metrics.get("tenure_lease_ttl_seconds");
  const scale = 1.2 * Math.max(stale, ttl);
  const rows = Object.entries({ median: "0.5", p95: "0.95", p99: "0.99", worst: "1" });
  byId("ages").replaceChildren(...rows.flatMap(([label, quantile]) => {
    const age = metrics.get(`tenure_heartbeat_age_seconds{quantile="${quantile}"}`);
    return bar(label, [segment(age >= stale ? "bad" : "good", 0, age / scale),
                       segment("mark warn", stale / scale), segment("mark", ttl / scale)], span(age));
  }));
  byId("thresholds").textContent = `The marks: stale at ${span(stale)}; a lease lasts ${span(ttl)}.`;
}

// The histogram counts from the controller's start. Once the page has seen it grow, it shows that.
function recentLatency(metrics) {
  const buckets = [...metrics].filter(([name]) => name.startsWith("tenure_lease_renew_seconds_b"))
    .map(([name, value]) => [parseFloat(name.split('"')[1].replace("+Inf", "Infinity")), value]);
  latencySamples.push({ at: Date.now(), buckets });
  while (latencySamples[0].at < Date.now() - LATENCY_WINDOW_MS) latencySamples.shift();
  const first = latencySamples[0];
  const grown = buckets.map(([bound, value], index) => [bound, value - first.buckets[index][1]]);
  return grown.at(-1)[1] > 0 ? [grown, `in the last ${span((Date.now() - first.at) / 1000)}`]
                             : [buckets, "since the controller started"];
}

function showLatency(metrics) {
  const [buckets, period] = recentLatency(metrics);
  const total = buckets.at(-1)[1], interval = metrics.get("tenure_renew_interval_seconds");
  const rows = total ? Object.entries({ median: 0.5, p95: 0.95, p99: 0.99, worst: 1 }) : [];
  byId("latency").replaceChildren(...rows.flatMap(([label, quantile]) => {
    const index = buckets.findIndex(([, value]) => value >= quantile * total);
    const bound = buckets[index][0];
    return bar(label, [segment(bound > interval / 4 ? "bad" : "good", 0, (index + 1) / buckets.length)],
               bound === Infinity ? `> ${span(buckets.at(-2)[0])}` : `≤ ${span(bound)}`);
  }));
  byId("latency-note").textContent =
    total ? `${count(total)} renewals ${period}; a log scale.` : "No host has reported any yet.";
}

function showExcluded(metrics) {
  const hosts = Math.max(1, metrics.get("tenure_hosts"));
  byId("excluded").replaceChildren(...VERDICTS.slice(1).flatMap((reason) => {
    const number = metrics.get(`tenure_hosts_excluded{reason="${reason}"}`);
    const share = number ? Math.max(number / hosts, 0.02) : 0;
    return bar(reason, [segment(TONES[reason] ?? "warn", 0, share)], count(number));
  }));
}

function showFleet({ version, sandboxes, orphans, brake, timing }) {
  const statuses = Object.entries(sandboxes).map(([status, number]) => `${count(number)} ${status}`);
  byId("summary").textContent = [
    version, `sandboxes: ${statuses.join(", ") || "none"}`, `${count(orphans)} orphans`,
    `detection window ${span(timing.detection_window_ms / 1000)}`].join(" · ");
  byId("brake").className = brake.engaged ? "bad" : "";
  byId("brake").textContent = `Brake ${brake.engaged ? "ON: nothing is reclaimed" : "off"} ` +
    `(${brake.mode}; ${count(brake.silent)} of ${count(brake.counted)} silent)`;
}

function showHosts({ items, matched }) {
  const flag = (on, tone) => element("span", on ? tone : "faint", on ? "yes" : "no");
  fillTable("hosts", ["Host", "Region", "Verdict", "Why", "Stale", "Fenced", "Draining", "Heartbeat",
                      "Lease left", "Sandboxes", "Free CPU", "Free MB",
                      "Free disk MB"], items.map((host) => [
    hostLink(host.id), host.region ?? "",
    element("span", TONES[host.verdict] ?? "warn", host.verdict), host.detail,
    flag(host.stale, "bad"), flag(host.fenced, "bad"), flag(host.draining, "calm"),
    span(host.heartbeat_age_seconds), host.fenced ? "none" : span(host.lease_remaining_seconds),
    count(host.sandboxes), count(host.cpu_free), count(host.memory_mb_free),
    count(host.disk_mb_free)]));
  byId("hosts-note").textContent = `${count(items.length)} of ${count(matched)} hosts, judged ` +
    "against a default request for every defined template.";
}

function showEvents(id, events) {
  const words = (detail = {}) => Object.entries(detail).map(([name, value]) =>
    `${name}=${value?.constructor === Object ? JSON.stringify(value) : value ?? ""}`).join(" ");
  fillTable(id, ["Time", "Event", "Host", "Sandbox", "Cause", "By", "Detail"],
    [...events].reverse().map((event) => [
      new Date(event.at).toLocaleString("sv"), event.kind, hostLink(event.agent_id),
      event.sandbox_id ?? "", event.cause, event.actor ?? "", words(event.detail)]));
}

// Each change is [time, tone], and lasts until the next.
function band(label, changes, from, to) {
  const place = (time) => Math.max(0, (time - from) / (to - from));
  return bar(label, changes.map(([time, tone], index) => tone &&
    segment(tone, place(time), place(changes[index + 1]?.[0] ?? to))).filter(Boolean), "");
}

function showTimeline(host, events) {
  const timeOf = (event) => Date.parse(event.detail?.since ?? event.at);
  const from = events.length ? timeOf(events[0]) : Date.now() - 1000;
  const to = Math.max(Date.now(), from + 1000);
  const holds = new Set();
  const drains = events.filter(({ kind }) => kind === "drain" || kind === "undrain").map((event) => {
    holds[event.kind === "drain" ? "add" : "delete"](event.detail.hold);
    return [timeOf(event), holds.size ? "calm" : ""];
  });
  byId("timeline-title").textContent = `Timeline of ${host}`;
  byId("bands").replaceChildren(
    ...Object.entries(BANDS).flatMap(([label, tones]) => band(label, events
      .filter(({ kind }) => kind in tones).map((event) => [timeOf(event), tones[event.kind]]), from, to)),
    ...band("draining", drains, from, to));
  byId("bands-note").textContent =
    `The last ${span((to - from) / 1000)}. Green is fresh or leased; red is stale or fenced.`;
  showEvents("host-events", events);
}

// A busy host's latest events are all about sandboxes, so those on its standing are asked for apart.
async function hostEvents(host) {
  const pages = await Promise.all([{ last: 100 }, { last: 500, sandboxes: false }]
    .map((query) => get("v1/events", { agent_id: host, ...query })));
  const events = new Map(pages.flatMap(({ items }) => items).map((event) => [event.id, event]));
  return [...events.values()].sort((a, b) => a.id - b.id);
}

function showTrouble(error) {
  const needsToken = error?.status === 401 || error?.status === 403;
  const quiet = !error || (needsToken && !sessionStorage.getItem("token"));
  byId("login").hidden = !needsToken;
  byId("trouble").hidden = quiet;
  byId("trouble").textContent = quiet ? "" : needsToken ? error.message
    : `What is shown may be out of date: ${error.message}`;
  if (needsToken) {
    byId("fleet").hidden = true;
    byId("summary").textContent = byId("brake").textContent = "";
  }
  return needsToken;
}

// Metrics come first, since they answer while the database is down.
async function refresh() {
  const turn = ++latestRefresh, host = decodeURIComponent(location.hash.slice(1));
  let trouble;
  clearTimeout(refreshTimer);
  try {
    const metrics = await get("metrics");
    [showTiles, showAges, showLatency, showExcluded].forEach((show) => show(metrics));
    byId("fleet").hidden = false;
    const [fleet, hosts, events, history] = await Promise.all([
      get("v1/fleet"),
      get("v1/standing", { limit: HOSTS_SHOWN, verdict: byId("verdict").value,
                           search: byId("search").value.trim() }),
      get("v1/events", { last: 50 }), host && hostEvents(host)]);
    if (turn !== latestRefresh) return;
    showFleet(fleet);
    showHosts(hosts);
    showEvents("events", events.items);
    byId("timeline").hidden = !host;
    if (host) showTimeline(host, history);
  } catch (error) {
    trouble = error;
  }
  if (turn === latestRefresh && !showTrouble(trouble)) refreshTimer = setTimeout(refresh, REFRESH_MS);
}

byId("verdict").append(...VERDICTS.map((verdict) => new Option(verdict)));
byId("verdict").addEventListener("change", refresh);
byId("search").addEventListener("input", refresh);
addEventListener("hashchange", () => refresh().then(() => byId("timeline").scrollIntoView()));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.replace(/[^!-~]/g, ""));
  byId("token").value = "";
  refresh();
});
refresh();
