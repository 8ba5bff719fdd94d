// The pieces that views are made of. A `page` is the poller's state: the address, its data and their age.
import { href } from "./address.js";
import { el } from "./dom.js";
import { moment, span } from "./format.js";

export const link = (target, ...words) => el("a", { href: target }, words);
export const hostLink = (id) => id && link(href("hosts", id), id);
export const sandboxLink = (id) => id && link(href("sandboxes", id), id);
export const badge = (tone, words) => el(`span.badge.${tone}`, words);
export const note = (...words) => el("p.note", words);
export const time = (at) => at && el("time", { datetime: new Date(at).toISOString() }, moment(at));

// Stands in for what has not been read.
export const unknown = (page) => note(page.error ? "Unknown: it could not be read." : "Loading…");

// Old figures give their age wherever the reader has scrolled to.
export const card = (page, title, ...content) => el("section.card", { key: title },
  el("h2", title, page.isOld && el("span.age", `as it was ${span(page.ageSeconds)} ago`)), content);

// `columns` maps each title to a function that makes its cell. A title that ends in "*" is of prose,
// which gets the spare width. On a narrow screen each row becomes a block, labelled by the titles.
export function table(id, columns, rows, keyOf, whenEmpty) {
  const each = Object.entries(columns).map(([title, cell]) =>
    ({ title: title.replace("*", ""), isProse: title.endsWith("*"), cell }));
  if (!rows.length) return el("p.note", { id }, whenEmpty);
  return el("table", { id },
    el("thead", el("tr", each.map(({ title }) => el("th", { scope: "col" }, title)))),
    el("tbody", rows.map((row) => el("tr", { key: keyOf(row) },
      each.map(({ title, isProse, cell }) => isProse ? el("td.prose", cell(row))
        : el("td", { "data-label": title }, el("span.short", cell(row))))))));
}

// Those with no value are left out.
export const facts = (id, values) => el("dl", { id }, Object.entries(values)
  .filter(([, value]) => value || value === 0)
  .map(([name, value]) => el("div", { key: name }, el("dt", name), el("dd", value))));

// A field shows its part of the address, and page.js puts its changes there.
export function textField({ address }, name, label, { fallback = "", ...attributes } = {}) {
  return el("label", { key: name }, label, el("input", {
    id: name, name, value: address.query[name] ?? fallback, "data-fallback": fallback, maxlength: 256,
    autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes }));
}

export function choiceField({ address }, name, label, choices) {
  const chosen = address.query[name] ?? "";
  const all = Object.hasOwn(choices, chosen) ? choices : { ...choices, [chosen]: chosen };
  return el("label", { key: name }, label, el("select", { id: name, name, "data-fallback": "" },
    Object.entries(all).map(([value, words]) => el("option", { value, selected: value === chosen }, words))));
}

export const asChoices = (words) => Object.fromEntries(words.map((word) => [word, word]));

// Part of a track, between two fractions of its length. With no end, it is a mark.
export function segment(tone, from, to) {
  const percent = (fraction) => `${100 * Math.min(fraction, 1)}%`;
  return el(`i.${tone}${to === undefined ? ".mark" : ""}`,
            { style: { left: percent(from), width: to === undefined ? "" : percent(Math.min(to, 1) - from) } });
}

export const track = (...segments) => el("div.track", segments);

// Each row is [label, segments, value].
export const bars = (id, rows) => el("div.bars", { id },
  rows.map(([label, segments, value]) => [el("span", label), track(segments), el("span", value)]));
