// How a host stands, in words: its verdict on the reader's request, and who drained or fenced it.
import { href } from "./address.js";
import { get, getSeldom } from "./api.js";
import { el } from "./dom.js";
import { count, size, span } from "./format.js";
import { badge, link, table, textField, time } from "./parts.js";

// What `tenure run` and `tenure create` ask for unless they are told otherwise.
const DEFAULT_TEMPLATE = "base";
const TEMPLATES_MAX_AGE_MS = 60000;

export const VERDICT_TONES = {
  eligible: "good", draining: "calm", stale_heartbeat: "bad", expired_lease: "bad", cannot_start: "bad",
  missing_feature: "warn", missing_artifact: "warn", insufficient_capacity: "warn", kept_room: "warn",
};

const requestIn = ({ template, cpu, memory_mb, disk_mb }) => ({ template, cpu, memory_mb, disk_mb });

// A part of the request that the controller refuses is left out, and `mistakes` says why, so that a slip
// of the hand hides nothing of the fleet. A refusal begins with the name of its field.
export async function getStanding({ query }, filters, mistakes = []) {
  const request = requestIn(query);
  try {
    const standing = await get("v1/standing", { ...request, template: query.template ?? DEFAULT_TEMPLATE, ...filters });
    return { ...standing, mistakes };
  } catch (error) {
    const wrong = error.status === 400 &&
      Object.keys(request).find((name) => request[name] !== undefined && error.message.startsWith(`${name} `));
    if (!wrong) throw error;
    return getStanding({ query: { ...query, [wrong]: undefined } }, filters, [...mistakes, error.message]);
  }
}

export async function getTemplateNames() {
  const { items, offered } = await getSeldom("v1/templates", TEMPLATES_MAX_AGE_MS);
  return [...new Set([...items, ...offered].map(({ name }) => name))].sort();
}

// The same question for the command line. Only a name that a shell would take as it is goes in.
function whyCommand({ template = "", cpu, memory_mb, disk_mb }) {
  return /^[\w.-]*$/.test(template) && el("code", ["tenure why", template && `--template ${template}`,
    `--cpu ${cpu} --memory-mb ${memory_mb}`, disk_mb && `--disk-mb ${disk_mb}`].filter(Boolean).join(" "));
}

export function requestFields(page) {
  const { standing, templates = [] } = page.data ?? {};
  const amount = (name, label) => textField(page, name, label,
    { inputmode: "decimal", class: "amount", placeholder: standing && (standing.request[name] ?? "none") });
  return [
    el("div.fields", { key: "request" },
       textField(page, "template", "Template", { fallback: DEFAULT_TEMPLATE, list: "templates", placeholder: "none" }),
       amount("cpu", "CPU"), amount("memory_mb", "Memory MB"), amount("disk_mb", "Disk MB"),
       el("datalist", { id: "templates" }, templates.map((value) => el("option", { value })))),
    standing?.mistakes.length > 0 && el("p.notice.warn", { id: "mistakes" },
      `Part of this request is wrong, and its default is used instead: ${standing.mistakes.join("; ")}.`),
    standing && el("p.note", { id: "request" },
      `${count(standing.hosts.eligible)} of ${count(standing.hosts.total)} ${page.isOld ? "could" : "can"} take `,
      `${standing.request.template ?? "a sandbox with no template"} at ${size(standing.request)}. `,
      whyCommand(standing.request)),
  ];
}

const reason = (title, what, since, words) => el("p.reason", el("b", title), what,
  since && [" since ", time(since)], words && [": ", el("q", words)]);

function barInWords({ bar = {}, confirmed_dead }) {
  const actor = bar.cause === "power_fence" ? "power fencing" : bar.actor ?? "an operator";
  return reason(confirmed_dead ? "Confirmed dead" : "Fenced", ` by ${actor}`, bar.at, bar.reason);
}

const holdInWords = (hold) => reason(`Hold ${hold.name}`, [
  ` by ${hold.actor ?? (hold.by_host ? "the host" : "an operator")}`,
  hold.move && ", moving its sandboxes,", hold.deadline && [" with a deadline of ", time(hold.deadline), ","],
], hold.created_at, hold.reason);

// The controller's own words come last, and only if they add something.
function why(host) {
  const isExplained = host.verdict === "draining" || (host.verdict === "expired_lease" && host.barred);
  return [host.barred && barInWords(host),
          host.released && !host.barred && reason("Released its lease", ", as an agent does when it stops"),
          host.holds?.map(holdInWords), !isExplained && el("p.reason", host.detail)];
}

// A lease and a heartbeat change by the second, so old figures for them say nothing.
function lease(host, isOld) {
  if (isOld) return "unknown";
  return host.fenced ? "none" : span(Math.round(host.lease_remaining_seconds));
}

function heartbeat({ heartbeat_age_seconds: age }, isOld) {
  if (isOld) return "unknown";
  return age === undefined ? "never" : `${span(Math.round(age))} ago`;
}

export const standingTable = ({ address, isOld }, hosts, whenEmpty) => table("hosts", {
  Host: (host) => link(href("hosts", host.id, requestIn(address.query)), host.id),
  Verdict: (host) => badge(VERDICT_TONES[host.verdict] ?? "warn", `${isOld ? "was " : ""}${host.verdict}`),
  Standing: (host) => [["stale", "bad"], ["fenced", "bad"], ["draining", "calm"]]
    .map(([name, tone]) => host[name] && [el(`span.${tone}`, name), " "]),
  "Why*": why,
  Region: (host) => host.region,
  Heartbeat: (host) => heartbeat(host, isOld),
  "Lease left": (host) => lease(host, isOld),
  Sandboxes: (host) => count(host.sandboxes),
  "Free CPU": (host) => count(host.cpu_free),
  "Free MB": (host) => count(host.memory_mb_free),
}, hosts, (host) => host.id, whenEmpty);
