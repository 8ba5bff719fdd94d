// One sandbox: its record, what it waits for, its copies and its history. Its environment is left out,
// since it may hold secrets.
import { findHref } from "./address.js";
import { find } from "./api.js";
import { copyTable } from "./copies.js";
import { el } from "./dom.js";
import { eventTable, getMergedEvents } from "./events.js";
import { count, pairs, size, span } from "./format.js";
import { card, facts, hostLink, link, note, time, unknown } from "./parts.js";
import { getQueuePlace, placeInWords } from "./queue.js";
import { outcome, projectLink, statusBadge } from "./sandboxes.js";

// One that restarts often has many events, so those that tell of its copies are asked for apart.
async function load({ id }) {
  const [sandbox, events] = await Promise.all([
    find(`v1/sandboxes/${id}`),
    getMergedEvents({ sandbox_id: id }, { last: 100 }, { last: 100, kind: "sandbox_moved" },
                    { limit: 2, kind: "sandbox_status" })]);
  const [place, host] = await Promise.all([
    ["queued", "lost"].includes(sandbox?.status) && getQueuePlace(id),
    sandbox?.owner_agent_id && !sandbox.ended_at && find(`v1/agents/${sandbox.owner_agent_id}`)]);
  return { sandbox, events, place, host };
}

// Its status is its host's last word, which is worth little once the host is out of touch.
function hostWarning({ sandbox, host }) {
  const troubles = ["stale", "fenced"].filter((name) => host?.[name]);
  return troubles.length > 0 && sandbox.status !== "lost" && el("p.notice.warn", { id: "doubt" },
    "Its host ", hostLink(host.id), ` is ${troubles.join(" and ")}, so it may no longer be ${sandbox.status}.`);
}

const record = ({ sandbox, place }) => facts("record", {
  Status: statusBadge(sandbox.status),
  Detail: outcome(sandbox),
  Queue: place && placeInWords(place),
  "Waits for": place && place.waits_for.error,
  Host: hostLink(sandbox.owner_agent_id),
  Project: projectLink(sandbox.project),
  Template: sandbox.template,
  Size: size(sandbox),
  Command: sandbox.command && el("code", JSON.stringify(sandbox.command)),
  "On host loss": [sandbox.on_host_loss, sandbox.replace_when && ` when ${sandbox.replace_when}`,
                   `, after a grace of ${span(sandbox.grace_seconds)}`],
  Lifetime: sandbox.persistent ? "persistent" : sandbox.ttl_seconds && span(sandbox.ttl_seconds),
  Group: sandbox.group && [sandbox.group, sandbox.spread && `, spread by ${sandbox.spread}`],
  Region: sandbox.region,
  Labels: pairs(sandbox.labels),
  Metadata: pairs(sandbox.metadata),
  Restarts: sandbox.restart && `${count(sandbox.restarts)} (${sandbox.restart})`,
  Ports: sandbox.endpoints?.map(({ port, address }) => `${port} at ${address}`).join(", "),
  Created: time(sandbox.created_at),
  Started: time(sandbox.started_at),
  Ended: time(sandbox.ended_at),
});

function show(page) {
  const { address: { id }, data } = page, title = `Sandbox ${id}`;
  if (!data) return card(page, title, unknown(page));
  if (!data.sandbox && !data.events.length)
    return card(page, title, note(`There is no sandbox ${id}. `, link(findHref(id), "Look for something like it")));
  return [
    hostWarning(data),
    card(page, title, data.sandbox ? record(data) : note("It has no record, and only its events are known.")),
    card(page, "Copies, newest first", copyTable(data.sandbox, data.events)),
    card(page, "History", eventTable(data.events, { sandbox: id })),
  ];
}

export const sandboxView = { title: "Sandbox", load, show };
