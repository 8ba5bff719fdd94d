// The copies of a sandbox, worked out from its events: where each ran, and why it came and went.
import { el } from "./dom.js";
import { counted } from "./format.js";
import { hostLink, note, table, time } from "./parts.js";
import { statusBadge } from "./sandboxes.js";

const MOVE_CAUSES = {
  reclaimed: "its host was silent past its grace, or was confirmed dead",
  drain: "its host was drained",
  confirmed_dead: "its host was confirmed dead before it had started",
  holder_changed: "its host came back as a new holder before it had started",
  host_fault: "its host failed to start it",
  host_fenced: "its host lost its lease before it had started",
  host_stale: "its host went stale before it had started",
  missing_feature: "its host dropped a feature that it needs",
  adopted: "an operator adopted a newer copy there",
  claim_timeout: "its host did not claim it in time",
};

const isMove = (event) => event.kind === "sandbox_moved";
const isCreation = (event) => event.kind === "sandbox_status" && !event.detail.from;
const isPlacement = (event) => isMove(event) || (event.kind === "sandbox_status" && event.agent_id &&
                                                 (isCreation(event) || event.detail.from === "queued"));

// An adopted copy keeps the token that it had.
const tokenOf = (event) => event.cause === "adopted" ? event.detail.fencing_token : event.lease_gen;

// An id can be used again once its sandbox has been pruned. The record fills in for pruned events.
function copiesOf(sandbox, events) {
  const placements = events.slice(Math.max(0, events.findLastIndex(isCreation))).filter(isPlacement);
  const copies = placements.map((event) => ({ host: event.agent_id, token: tokenOf(event), placed: event }));
  if (placements[0] && isMove(placements[0])) copies.unshift({ host: placements[0].detail.from_agent_id });
  if (!copies.length && sandbox?.owner_agent_id)
    copies.push({ host: sandbox.owner_agent_id, token: sandbox.fencing_token });
  return copies.map((copy, index) => ({ ...copy, index, moved: copies[index + 1]?.placed }));
}

const fate = ({ moved }, sandbox) => moved
  ? ["Moved to ", hostLink(moved.agent_id), " at ", time(moved.at), ": ", el("b", moved.cause),
     MOVE_CAUSES[moved.cause] && `, ${MOVE_CAUSES[moved.cause]}`]
  : sandbox && statusBadge(sandbox.status);

// `sandbox` is null if it has been pruned.
export function copyTable(sandbox, events) {
  const copies = copiesOf(sandbox, events);
  const untold = (sandbox?.moves ?? 0) - copies.filter(({ moved }) => moved).length;
  return [
    table("copies", {
      Host: (copy) => hostLink(copy.host),
      Placed: (copy) => time(copy.placed?.at) ?? "before the events that are kept",
      "Fencing token": (copy) => String(copy.token ?? "unknown"),
      "What became of it*": (copy) => fate(copy, sandbox),
    }, copies.reverse(), (copy) => copy.index, "It has never been placed."),
    untold > 0 && note(`The events no longer cover ${counted(untold, "earlier move")}.`),
  ];
}
