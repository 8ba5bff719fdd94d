// Projects with their use and quotas, and the queue.
import { hrefWith } from "./address.js";
import { get } from "./api.js";
import { count } from "./format.js";
import { card, link, note, segment, table, track, unknown } from "./parts.js";
import { getWaiters, queueTable } from "./queue.js";
import { projectLink } from "./sandboxes.js";

const NEARLY_FULL = 0.8;

async function load({ query: { after } }) {
  const [projects, waiters] = await Promise.all([get("v1/projects", { after }), getWaiters()]);
  return { projects, waiters };
}

function use(used = 0, quota) {
  if (quota === undefined) return count(used);
  const share = quota ? used / quota : 1;
  return [`${count(used)} of ${count(quota)}`,
          track(segment(share >= 1 ? "bad" : share >= NEARLY_FULL ? "warn" : "good", 0, share))];
}

const quotaOn = (name) => (project) => use(project.used[name], project[name]);

const resources = ({ resources: quotas = {}, used }) => Object.keys({ ...quotas, ...used.resources })
  .map((name) => [`${name}: `, use(used.resources[name], quotas[name]), " "]);

const list = ({ address, data: { projects } }) => [
  table("projects", {
    Project: (project) => projectLink(project.name),
    Share: (project) => count(project.share),
    Sandboxes: quotaOn("sandboxes"), Queued: quotaOn("queued"), CPU: quotaOn("cpu"),
    "Memory MB": quotaOn("memory_mb"), "Disk MB": quotaOn("disk_mb"), Resources: resources,
  }, projects.items, (project) => project.name, "No project has a quota or an unfinished sandbox."),
  note("A figure by itself has no quota. ",
       address.query.after && [link(hrefWith(address, {}), "First page"), " "],
       projects.next && link(hrefWith(address, { after: projects.next }), "Next page")),
];

const show = (page) => [
  card(page, "Projects and quotas", page.data ? list(page) : unknown(page)),
  card(page, "The queue", page.data ? queueTable(page.data.waiters, page.fleet.sandboxes.queued) : unknown(page)),
];

export const projectsView = { title: "Projects", load, show };
