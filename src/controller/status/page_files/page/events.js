// Events as a table, which several views show, and the view of all of them.
import { get } from "./api.js";
import { el } from "./dom.js";
import { pairs } from "./format.js";
import { card, choiceField, hostLink, sandboxLink, table, textField, time, unknown } from "./parts.js";

const EVENTS_SHOWN = 200;

// The answers to several queries about one subject, oldest first and each once.
export async function getMergedEvents(subject, ...queries) {
  const pages = await Promise.all(queries.map((query) => get("v1/events", { ...subject, ...query })));
  const events = new Map(pages.flatMap(({ items }) => items).map((event) => [event.id, event]));
  return [...events.values()].sort((a, b) => a.id - b.id);
}

function details({ agent_id, detail = {} }, viewedHost) {
  const { from, to, from_agent_id, reason, detail: words, since, ...rest } = detail;
  const move = from_agent_id === viewedHost && agent_id !== viewedHost
    ? ["left for ", hostLink(agent_id)] : ["came from ", hostLink(from_agent_id)];
  return [from_agent_id ? move : [from, to].filter(Boolean).join(" → "), since && ["since ", time(since)],
          pairs(rest), (reason ?? words) && el("q", reason ?? words)]
    .filter(Boolean).map((part, index) => [index > 0 && " ", part]);
}

// Newest first. The view of one host or sandbox names it, and so has no column for it.
export const eventTable = (events, { host, sandbox } = {}) => table("events", {
  Time: (event) => time(event.at),
  Event: (event) => event.kind,
  ...!host && { Host: (event) => hostLink(event.agent_id) },
  ...!sandbox && { Sandbox: (event) => sandboxLink(event.sandbox_id) },
  Cause: (event) => event.cause,
  By: (event) => event.actor,
  "Detail*": (event) => details(event, host),
}, [...events].reverse(), (event) => event.id, "None within the time for which events are kept.");

const load = ({ query: { kind, project, sandboxes } }) =>
  get("v1/events", { kind, project, sandboxes, last: EVENTS_SHOWN });

const show = (page) => card(page, `The latest ${EVENTS_SHOWN} events`,
  el("div.toolbar", el("div.fields",
    choiceField(page, "sandboxes", "About", { "": "everything", false: "all but sandboxes", true: "sandboxes" }),
    textField(page, "kind", "Event", { placeholder: "such as host_stale" }),
    textField(page, "project", "Project"))),
  page.data ? eventTable(page.data.items) : unknown(page));

export const eventsView = { title: "Events", load, show };
