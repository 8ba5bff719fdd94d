// Sandboxes that wait for room, and what each waits for.
import { href } from "./address.js";
import { find, get } from "./api.js";
import { count, counted, size, span } from "./format.js";
import { hostLink, link, note, sandboxLink, table, time } from "./parts.js";
import { projectLink } from "./sandboxes.js";

// Each costs a request for its place.
const WAITERS_SHOWN = 10;

// Null if it is not waiting.
export const getQueuePlace = (id) => find(`v1/sandboxes/${id}/queue`);

export async function getWaiters() {
  const { items } = await get("v1/sandboxes", { status: "queued", limit: WAITERS_SHOWN });
  const waiters = await Promise.all(items.map(async (item) => ({ ...item, place: await getQueuePlace(item.id) })));
  return waiters.filter(({ place }) => place)
    .sort((a, b) => a.place.projects_ahead - b.place.projects_ahead || a.place.place - b.place.place);
}

export const placeInWords = ({ place, waiting, projects_ahead, seconds_left, kept_on }) => [
  `${count(place)} of ${count(waiting)} in its project`,
  projects_ahead > 0 && `, behind ${counted(projects_ahead, "other project")}`,
  seconds_left !== undefined && `; gives up in ${span(Math.round(seconds_left))}`,
  kept_on && ["; room is kept on ", hostLink(kept_on)],
];

export const queueTable = (waiters, total = 0) => [
  table("queue", {
    Sandbox: (waiter) => sandboxLink(waiter.id),
    Project: (waiter) => projectLink(waiter.project),
    Size: size,
    Since: (waiter) => time(waiter.created_at),
    "Place*": (waiter) => placeInWords(waiter.place),
    "Waits for*": (waiter) => waiter.place.waits_for.error,
  }, waiters, (waiter) => waiter.id, "Nothing is queued."),
  total > waiters.length && note(`These are ${waiters.length} of ${count(total)}, chosen by id. `,
                                 link(href("sandboxes", "", { status: "queued" }), "List them all")),
];
