// The status page, which only reads. The address names a view, the poller keeps that view's data
// fresh, and each drawing is a function of the two. This file joins them to the reader's input.
// docs/architecture.md maps the modules.
import { changeAddress, currentAddress, findHref } from "./page/address.js";
import { hasToken, setToken } from "./page/api.js";
import { byId, patch } from "./page/dom.js";
import { drawFrame } from "./page/frame.js";
import { notices, summary } from "./page/notices.js";
import { Poller } from "./page/poller.js";
import { needsToken } from "./page/trouble.js";
import { viewFor } from "./page/views.js";

const TYPING_MS = 250;
const LONGEST_PRESS_MS = 5000;

const poller = new Poller(draw);
let pressedUntil = 0, drawnFrom = [];

function draw() {
  const page = poller.state();
  if (page.data?.redirect && !page.isBorrowed) return location.replace(page.data.redirect);
  drawFrame(page);

  // A row that moved between the press and the release would lose the click.
  if (Date.now() < pressedUntil) return;
  const inputs = [page.address, page.data, page.error, page.isOld && page.ageSeconds];
  if (inputs.every((input, index) => input === drawnFrom[index])) return;
  drawnFrom = inputs;
  patch(byId("view"), needsToken(page.error) ? [] : [notices(page), page.view.show(page), summary(page)]);
}

function follow(delayMs = 0) {
  const address = currentAddress();
  poller.follow(address, viewFor(address), delayMs);
}

function useToken(token) {
  setToken(token);
  poller.forget();
  follow();
}

addEventListener("hashchange", () => {
  const place = ({ section, id, query }) => `${section}/${id}/${query.after}`;
  if (place(currentAddress()) !== place(poller.state().address)) scrollTo(0, 0);
  pressedUntil = 0;
  follow();
  if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
});

// Each field of a view is named after its part of the address.
function onField({ target }) {
  if ((currentAddress().query[target.name] ?? target.dataset.fallback) === target.value) return;
  changeAddress({ [target.name]: target.value === target.dataset.fallback ? undefined : target.value });
  pressedUntil = 0;
  follow(target.tagName === "SELECT" ? 0 : TYPING_MS);
}
byId("view").addEventListener("input", onField);
byId("view").addEventListener("change", onField);

byId("view").addEventListener("pointerdown", () => { pressedUntil = Date.now() + LONGEST_PRESS_MS; });
for (const release of ["pointerup", "pointercancel"])
  addEventListener(release, () => setTimeout(() => { pressedUntil = 0; draw(); }));

byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = byId("find-text").value.trim();
  byId("find-text").value = "";
  if (text) location.hash = findHref(text);
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(byId("token").value);
  byId("token").value = "";
});
byId("sign-out").addEventListener("click", () => useToken(""));

// Going back can bring the page out of the browser's cache, after a sign-out in its successor.
addEventListener("pageshow", ({ persisted }) => persisted && !hasToken() && useToken(""));

follow();
