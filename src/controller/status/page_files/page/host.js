// One host: how it stands and why, what it offers, its sandboxes, and its history.
import { findHref, href } from "./address.js";
import { find, get } from "./api.js";
import { el } from "./dom.js";
import { eventTable, getMergedEvents } from "./events.js";
import { count, pairs } from "./format.js";
import { card, facts, link, note, sandboxLink, unknown } from "./parts.js";
import { getRefused, refusedCard } from "./refused.js";
import { sandboxTable } from "./sandboxes.js";
import { getStanding, getTemplateNames, requestFields, standingTable } from "./standing.js";
import { timeline } from "./timeline.js";

const SANDBOXES_SHOWN = 20;
const DRAIN_WAITS = { room: "room on another host", host: "this host to report on it",
                      brake: "the brake to be let off", member: "another member of its group to serve again" };

// A busy host's latest events are all about its sandboxes, so the rarer ones are asked for apart.
async function load(address) {
  const { id } = address;
  const [host, standing, templates, sandboxes, refused, events] = await Promise.all([
    find(`v1/agents/${id}`), getStanding(address, { id }), getTemplateNames(),
    get("v1/sandboxes", { owner_agent_id: id, ended: false, limit: SANDBOXES_SHOWN }), getRefused(),
    getMergedEvents({ agent_id: id }, { last: 50 }, { last: 200, sandboxes: false },
                    { last: 100, kind: "sandbox_moved", departures: true })]);
  return { host, standing, templates, sandboxes, events, refused: refused.filter(({ agent_id }) => agent_id === id) };
}

function offer(host) {
  const share = (used, total) => `${count(used)} of ${count(total)} used`;
  return facts("offer", {
    CPU: share(host.cpu_used, host.cpu_total),
    "Memory MB": share(host.memory_mb_used, host.memory_mb_total),
    "Disk MB": host.disk_mb_total > 0 && share(host.disk_mb_used, host.disk_mb_total),
    "Network slots": share(host.net_slots_used, host.net_slots_total),
    Resources: Object.entries(host.resources)
      .map(([name, total]) => `${name}: ${share(host.resources_used[name] ?? 0, total)}`).join(", "),
    Templates: host.artifacts.join(", ") || "none",
    Withheld: Object.entries(host.template_faults ?? {}).map(([name, fault]) => `${name}: ${fault}`).join("; "),
    "Cannot start": host.cannot_start,
    Features: host.features?.join(", "),
    Labels: pairs(host.labels),
    "Power fence": pairs(host.power_fence),
    Ephemeral: host.ephemeral && "it is forgotten once it is gone and empty",
    Generation: String(host.lease_gen),
  });
}

const drainWaits = ({ drain_waits: waits = [] }) => waits.map((wait) =>
  note("To move ", sandboxLink(wait.sandbox_id), `, the drain waits for ${DRAIN_WAITS[wait.waits_for]}`,
       wait.waits_for === "member" && [": ", sandboxLink(wait.member)], "."));

function show(page) {
  const { address: { id }, data } = page, title = `Host ${id}`;
  if (data && !data.host && !data.events.length)
    return refusedCard(page, data.refused) ||
      card(page, title, note(`There is no host ${id}. `, link(findHref(id), "Look for something like it")));
  return [
    data && refusedCard(page, data.refused),
    card(page, title, data?.host !== null && el("div.toolbar", requestFields(page)), data
      ? [standingTable(page, data.standing.items, "It has been forgotten, and only its events remain."),
         data.host && drainWaits(data.host)]
      : unknown(page)),
    data?.host && [
      card(page, "What it offers", offer(data.host)),
      card(page, "Its sandboxes", sandboxTable(data.sandboxes.items, "None now."),
           note(link(href("sandboxes", "", { host: id }), "All of them, and those that ended here"))),
    ],
    data && card(page, "Timeline", timeline(data.host, data.events, page.at), eventTable(data.events, { host: id })),
  ];
}

export const hostView = { title: "Host", load, show };
