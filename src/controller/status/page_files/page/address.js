// The address holds the whole view, as #/SECTION/ID?QUERY, so that a reload or a link shows the same.
// Anything else after the # is something to find.

export const isId = (text) => /^[a-z0-9][\w.-]{0,127}$/i.test(text);

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function currentAddress() {
  const hash = location.hash.slice(1) || "/hosts";
  const [, section, id = "", query] = hash.match(/^\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  if (section === undefined) return { section: "find", id: decoded(hash), query: {} };
  return { section: section || "hosts", id: decoded(id),
           query: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(section, id = "", query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined)));
  return `#/${section}${id && `/${encodeURIComponent(id)}`}${text && `?${text}`}`;
}

export const findHref = (text) => href("find", text);

// The same view with some of its query changed. A cursor belongs to the query that it came from.
export const hrefWith = ({ section, id, query }, changes) =>
  href(section, id, { ...query, after: undefined, ...changes });

// For typing, which should not fill the history.
export function changeAddress(changes) {
  history.replaceState(null, "", hrefWith(currentAddress(), changes));
}
