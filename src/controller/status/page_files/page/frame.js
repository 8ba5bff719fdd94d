// What stays in sight around every view: the tabs, how fresh the figures are, what is down, and the
// way in and out.
import { href } from "./address.js";
import { hasToken } from "./api.js";
import { byId, el, patch } from "./dom.js";
import { moment, span } from "./format.js";
import { needsToken, troubleInWords } from "./trouble.js";

const TABS = { hosts: "Hosts", sandboxes: "Sandboxes", projects: "Projects", events: "Events" };

function ageInWords({ at, ageSeconds, error }) {
  if (at) return `What is shown is ${span(ageSeconds)} old, from ${moment(at)}.`;
  return needsToken(error) || error.status === 400 ? "" : "Nothing is known until it answers.";
}

function freshness({ at, isOld, ageSeconds, error }) {
  if (needsToken(error)) return "";
  if (isOld) return `${span(ageSeconds)} old`;
  if (at) return ageSeconds < 5 ? "Live" : `${span(ageSeconds)} ago`;
  return error ? "No data" : "Loading…";
}

export function drawFrame(state) {
  const { view, address, error, isOld, isLate } = state, isLocked = needsToken(error);
  const cause = troubleInWords(error) || (isOld && isLate && "Waiting for the controller to answer.");
  const hasJustLocked = isLocked && byId("login").hidden;

  patch(byId("tabs"), isLocked ? [] : Object.entries(TABS).map(([section, words]) =>
    el("a", { href: href(section), "aria-current": section === address.section && "page" }, words)));
  patch(byId("freshness"), [freshness(state)]);
  byId("freshness").className = cause || isOld ? "bad" : state.at ? "good" : "";
  byId("trouble").hidden = !cause;
  patch(byId("trouble-cause"), [cause]);
  patch(byId("trouble-age"), [cause && ageInWords(state)]);

  byId("login").hidden = !isLocked;
  byId("find").hidden = isLocked;
  byId("sign-out").hidden = !hasToken();
  if (hasJustLocked) byId("token").focus();

  byId("view").classList.toggle("old", isOld);
  byId("view").ariaBusy = state.isBorrowed;
  document.title = isLocked ? "Sign in · Tenure"
    : `${cause || isOld ? "Not live · " : ""}${address.id || view.title} · Tenure`;
}
