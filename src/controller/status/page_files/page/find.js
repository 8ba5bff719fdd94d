// Finds hosts and sandboxes by any text, and so serves every address that no other view does. Text
// that is exactly the id of one thing leads straight to it.
import { href, isId } from "./address.js";
import { find, get } from "./api.js";
import { el } from "./dom.js";
import { card, link, note, unknown } from "./parts.js";
import { sandboxTable } from "./sandboxes.js";
import { getStanding, standingTable } from "./standing.js";

const MATCHES_SHOWN = 20;

const textOf = ({ section, id }) => id.trim() || section;

async function load(address) {
  const search = textOf(address);
  if (!/^[\w.-]{1,128}$/.test(search)) return { isImpossible: true };
  const [host, sandbox] = await Promise.all(
    ["agents", "sandboxes"].map((kind) => isId(search) && find(`v1/${kind}/${search}`)));
  if (Boolean(host) !== Boolean(sandbox)) return { redirect: href(host ? "hosts" : "sandboxes", search) };
  const [hosts, sandboxes] = await Promise.all([
    getStanding(address, { search, limit: MATCHES_SHOWN }), get("v1/sandboxes", { search, limit: MATCHES_SHOWN })]);
  return { hosts, sandboxes };
}

function show(page) {
  const search = textOf(page.address), { isImpossible, hosts, sandboxes } = page.data ?? {};
  const more = (section) => note(link(href(section, "", { search }), "More"));
  if (isImpossible || (hosts?.matched === 0 && !sandboxes.items.length))
    return card(page, "Nothing found", el("p", { id: "nothing" },
      "No host or sandbox matches ", el("q", search), ". ",
      isImpossible ? "An id has only letters, digits, dots, dashes and underscores. "
                   : "A sandbox that has ended is kept only for a time. ", link(href("hosts"), "Show the fleet")));
  if (!hosts) return card(page, "Finding", unknown(page));
  return [
    card(page, "Hosts", standingTable(page, hosts.items, "None matches."),
         hosts.matched > hosts.items.length && more("hosts")),
    card(page, "Sandboxes", sandboxTable(sandboxes.items, "None matches."), sandboxes.next && more("sandboxes")),
  ];
}

export const findView = { title: "Find", load, show };
