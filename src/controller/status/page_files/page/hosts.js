// The first view: the fleet in figures, and its worst hosts.
import { findHref, href, hrefWith } from "./address.js";
import { get } from "./api.js";
import { charts } from "./charts.js";
import { el } from "./dom.js";
import { eventTable } from "./events.js";
import { count, counted, span } from "./format.js";
import { asChoices, card, choiceField, link, note, textField, unknown } from "./parts.js";
import { getRefused, refusedCard } from "./refused.js";
import { VERDICT_TONES, getStanding, getTemplateNames, requestFields, standingTable } from "./standing.js";

const HOSTS_SHOWN = 50, MOST_HOSTS_SHOWN = 1000, EVENTS_SHOWN = 8;
const STANDINGS = { stale: "all stale", fenced: "all fenced", draining: "all draining" };

async function load(address) {
  const { search, show, limit = HOSTS_SHOWN } = address.query;
  const filter = Object.hasOwn(STANDINGS, show) ? { [show]: true } : { verdict: show };
  const [standing, templates, refused, events] = await Promise.all([
    getStanding(address, { search, limit, ...filter }), getTemplateNames(), getRefused(),
    get("v1/events", { last: EVENTS_SHOWN })]);
  return { standing, templates, refused, events: events.items };
}

function tiles({ address, data, fleet, metrics, isOld, ageSeconds }) {
  const hosts = data?.standing.hosts ?? {}, longest = metrics?.get("tenure_queue_oldest_seconds");
  const tile = (label, number, tone, target, remark) => el("a.tile", { href: target },
    el(`b.${number === undefined ? "unknown" : number ? tone : "plain"}`, count(number)),
    el("span", label), el("small", isOld ? `${span(ageSeconds)} ago` : remark));
  const ofHosts = (show, tone, remark = "hosts") => tile(show, hosts[show], tone, hrefWith(address, { show }), remark);
  const ofSandboxes = (status, tone, remark) => tile(status, fleet && (fleet.sandboxes[status] ?? 0), tone,
                                                     href("sandboxes", "", { status }), remark || "sandboxes");
  return el("div", { id: "tiles" },
    tile("hosts", hosts.total, "plain", hrefWith(address, { show: undefined }), "in all"),
    ofHosts("eligible", "good", data?.standing.request.template && `for ${data.standing.request.template}`),
    ofHosts("stale", "bad"), ofHosts("fenced", "bad"), ofHosts("draining", "calm"),
    ofSandboxes("running", "plain"), ofSandboxes("lost", "bad"),
    ofSandboxes("queued", "warn", longest && `up to ${span(Math.ceil(longest))}`));
}

function list(page) {
  const { address, data: { standing: { items, matched, hosts } } } = page, { search } = address.query;
  const hasMore = matched > items.length && items.length < MOST_HOSTS_SHOWN;
  return [
    standingTable(page, items, hosts.total
      ? ["No host matches. ", search?.trim() && link(findHref(search.trim()), "Look among the sandboxes too")]
      : "No host has registered yet."),
    matched > 0 && el("p.note", { id: "hosts-note" }, `${count(items.length)} of ${counted(matched, "host")}. `,
      hasMore && link(hrefWith(address, { limit: Math.min(4 * items.length, MOST_HOSTS_SHOWN) }), "Show more")),
  ];
}

const show = (page) => [
  tiles(page),
  page.data && refusedCard(page, page.data.refused),
  charts(page),
  card(page, "Hosts, worst first",
    el("div.toolbar",
      el("div.fields", { key: "filters" },
        textField(page, "search", "Search", { type: "search", placeholder: "id or region" }),
        choiceField(page, "show", "Show",
                    { "": "all hosts", ...asChoices(Object.keys(VERDICT_TONES)), ...STANDINGS })),
      requestFields(page)),
    page.data ? list(page) : unknown(page)),
  card(page, "Latest events",
    page.data ? [eventTable(page.data.events), note(link(href("events"), "All events"))] : unknown(page)),
];

export const hostsView = { title: "Hosts", load, show };
