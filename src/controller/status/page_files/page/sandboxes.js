// Sandboxes as a table, which several views show, and the view that lists and searches them.
import { href, hrefWith } from "./address.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import { count, size } from "./format.js";
import { asChoices, badge, card, choiceField, hostLink, link, note, sandboxLink, table, textField, time, unknown }
  from "./parts.js";

const PAGE_SIZE = 50;
const STATUS_TONES = { queued: "warn", creating: "calm", starting: "calm", running: "good", paused: "calm",
                       lost: "bad", stopping: "calm", deleted: "plain", failed: "bad" };

export const statusBadge = (status) => badge(STATUS_TONES[status] ?? "plain", status);
export const projectLink = (project) => link(href("sandboxes", "", { project }), project);

export const outcome = ({ end_reason, exit_code, restarting, detail }) => [
  end_reason, exit_code !== undefined && `exit code ${exit_code}`, restarting && "restarting", detail,
].filter(Boolean).join("; ");

export const sandboxTable = (sandboxes, whenEmpty) => table("sandboxes", {
  Sandbox: (sandbox) => sandboxLink(sandbox.id),
  Status: (sandbox) => statusBadge(sandbox.status),
  Host: (sandbox) => hostLink(sandbox.owner_agent_id),
  Project: (sandbox) => projectLink(sandbox.project),
  Template: (sandbox) => sandbox.template,
  Size: size,
  Moves: (sandbox) => count(sandbox.moves),
  Created: (sandbox) => time(sandbox.created_at),
  "Detail*": outcome,
}, sandboxes, (sandbox) => sandbox.id, whenEmpty);

function load({ query: { search, status, project, host, after } }) {
  const filter = status === "unfinished" ? { ended: false } : { status };
  return get("v1/sandboxes", { search, project, owner_agent_id: host, after, limit: PAGE_SIZE, ...filter });
}

function statusCounts({ address, fleet }) {
  const counts = Object.keys(STATUS_TONES).filter((status) => fleet.sandboxes[status]).map((status, index) =>
    [index > 0 && ", ", link(hrefWith(address, { status }), `${count(fleet.sandboxes[status])} ${status}`)]);
  return el("p.note", { id: "counts" }, "In the whole fleet: ", counts.length ? counts : "none unfinished", ".");
}

const list = ({ address, data }) => [
  sandboxTable(data.items, "No sandbox matches."),
  note("Unfinished ones come first, in the order of their ids. ",
       address.query.after && [link(hrefWith(address, {}), "First page"), " "],
       data.next && link(hrefWith(address, { after: data.next }), "Next page")),
];

const show = (page) => card(page, "Sandboxes",
  el("div.toolbar",
    el("div.fields",
      textField(page, "search", "Search", { type: "search", placeholder: "part of an id" }),
      choiceField(page, "status", "Status", { "": "any", ...asChoices(["unfinished", ...Object.keys(STATUS_TONES)]) }),
      textField(page, "project", "Project"), textField(page, "host", "Host")),
    page.fleet && statusCounts(page)),
  page.data ? list(page) : unknown(page));

export const sandboxesView = { title: "Sandboxes", load, show };
