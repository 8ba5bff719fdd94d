// A host's heartbeats, lease and holds as three bands of time. Events are pruned, so what still stands
// is taken from the host's record, and a stretch that nothing speaks for is left blank.
import { span } from "./format.js";
import { bars, note, segment } from "./parts.js";

const HEARTBEAT_TONES = { host_registered: "bad", host_fresh: "good", host_stale: "bad" };
const LEASE_TONES = { host_registered: "bad", term_started: "good", term_ended: "bad" };
const SHORTEST_MS = 60000;

const timeOf = (event) => Date.parse(event.detail?.since ?? event.at);

// Each change is [time, tone], and lasts until the next.
function changes(events, tones, present) {
  const found = events.filter(({ kind }) => kind in tones).map((event) => [timeOf(event), tones[event.kind]]);
  return found.length || !present ? found : [present];
}

// Each spell is [from, to].
function drainSpells(events, holds, to) {
  const since = new Map(), spells = holds.map((hold) => [Date.parse(hold.created_at), to]);
  for (const event of events) {
    const name = event.detail?.hold;
    if (event.kind === "drain" && !since.has(name)) since.set(name, timeOf(event));
    if (event.kind === "undrain") {
      spells.push([since.get(name) ?? timeOf(events[0]), timeOf(event)]);
      since.delete(name);
    }
  }
  return spells;
}

// `host` is null if it has been forgotten.
export function timeline(host, events, now) {
  const holds = host?.holds ?? [];
  const times = [...events.map(timeOf), ...[host?.bar?.at, ...holds.map((hold) => hold.created_at)]
    .filter(Boolean).map(Date.parse)];
  const to = Math.max(now, ...times), from = Math.min(to - SHORTEST_MS, ...times);
  const place = (time) => Math.max(0, (time - from) / (to - from));
  const band = (list) => list.map(([time, tone], index) =>
    segment(tone, place(time), place(list[index + 1]?.[0] ?? to)));
  const unchanged = (isBad) => host && [to - SHORTEST_MS, isBad ? "bad" : "good"];
  return [
    bars("bands", [
      ["heartbeat", band(changes(events, HEARTBEAT_TONES, unchanged(host?.stale)))],
      ["lease", band(changes(events, LEASE_TONES,
                             host?.bar && host.fenced ? [Date.parse(host.bar.at), "bad"] : unchanged(host?.fenced)))],
      ["draining", drainSpells(events, holds, to).map(([start, end]) => segment("calm", place(start), place(end)))],
    ]),
    note(`The last ${span(Math.round((to - from) / 1000))}. Green is fresh or leased, and red is stale or fenced. `,
         "In the first two, grey is a time that no event covers."),
  ];
}
