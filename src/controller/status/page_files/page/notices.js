// What concerns the whole fleet, and so shows with every view: notices above it, and a summary below.
import { href } from "./address.js";
import { el } from "./dom.js";
import { count, counted, span } from "./format.js";
import { link } from "./parts.js";

const sandboxes = (number) => link(href("sandboxes", "", { status: "lost" }), counted(number, "sandbox", "sandboxes"));

const brakeCount = ({ mode, silent, counted: watched }) =>
  `(${mode}; ${count(silent)} of ${count(watched)} silent)`;

// Each row is [name, tone, how many or whether, words for that many].
const noticesOf = (fleet, metrics) => [
  ["writes", "bad", metrics.get("tenure_store_up") === 0,
   () => "The database answers but is not taking writes, so no host can renew its lease."],
  ["brake", "bad", fleet.brake.engaged, () => `Brake ON: nothing is reclaimed ${brakeCount(fleet.brake)}.`],
  ["power", "bad", metrics.get("tenure_power_fences_failing"),
   (number) => ["Power fencing has failed to switch off ",
                link(href("hosts", "", { show: "fenced" }), counted(number, "host")), "."]],
  ["unconfirmed", "bad", metrics.get("tenure_sandboxes_unconfirmed"),
   (number) => [sandboxes(number), " cannot be replaced until the old copy is confirmed stopped."]],
  ["refused", "bad", metrics.get("tenure_hosts_refused"),
   (number) => [link(href("hosts"), counted(number, "host")), ` ${number === 1 ? "is" : "are"} refused for want of a valid token.`]],
  ["timers", "warn", metrics.get("tenure_controllers_disagreeing"),
   (number) => [`The flags of ${counted(number, "controller")} disagree with the fleet's timers. See `,
                el("code", "tenure timing"), "."]],
  ["tokens", "warn", metrics.get("tenure_tokens_expiring"),
   (number) => [`${counted(number, "token")} will soon expire. See `, el("code", "tenure token list"), "."]],
  ["replacements", "warn", metrics.get("tenure_replacements_waiting"),
   (number) => [sandboxes(number), " lost a host, and no other has room."]],
  ["orphans", "warn", fleet.orphans,
   (number) => [`Hosts run ${counted(number, "orphan")} that no sandbox accounts for. See `,
                el("code", "tenure orphans"), "."]],
];

export function notices({ fleet, metrics }) {
  const due = fleet ? noticesOf(fleet, metrics).filter(([, , number]) => number) : [];
  return due.length > 0 && el("div", { id: "notices" },
    due.map(([name, tone, number, words]) => el(`p.notice.${tone}`, { key: name }, words(number))));
}

export function summary({ fleet }) {
  return fleet && el("footer.note", { id: "summary" }, [
    `Tenure ${fleet.version}`,
    `brake ${fleet.brake.engaged ? "on" : "off"} ${brakeCount(fleet.brake)}`,
    counted(fleet.orphans, "orphan"),
    `detection window ${span(fleet.timing.detection_window_ms / 1000)}`,
  ].join(" · "));
}
