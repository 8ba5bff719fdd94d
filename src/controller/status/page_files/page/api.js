// Calls to the controller, and the token that they bear. A call that fails throws an Error with the
// reply's `status` and `code`. It has no code if something else answered, and no status if nothing did.

const TIMEOUT_MS = 15000;
const remembered = new Map();

export const hasToken = () => Boolean(sessionStorage.getItem("token"));
export const tokenRole = () => sessionStorage.getItem("token")?.match(/^tenure_([a-z-]+)_/)?.[1];

export function setToken(token) {
  remembered.clear();
  if (token) sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
  else sessionStorage.removeItem("token");
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

async function call(path, query, parse) {
  const given = Object.entries(query).map(([name, value]) => [name, String(value ?? "").trim()]);
  let reply, text;
  try {
    reply = await fetch(`${path}?${new URLSearchParams(given.filter(([, value]) => value))}`, {
      headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {},
      signal: AbortSignal.timeout(TIMEOUT_MS),
      cache: "no-store",
    });
    text = await reply.text();
  } catch (error) {
    throw Object.assign(new Error(error.message), { isUnanswered: true });
  }
  const body = reply.ok ? parse(text) : undefined;
  if (body) return body;
  const { error, code } = parsed(text) ?? {};
  throw Object.assign(new Error(error), { status: reply.status, code });
}

export const get = (path, query = {}) => call(path, query, parsed);

// As `get`, but null if the controller says that there is no such thing.
export const find = (path, query) => get(path, query).catch((error) => {
  if (error.code && (error.status === 404 || error.status === 409)) return null;
  throw error;
});

// For what is costly to ask and seldom changes.
export async function getSeldom(path, maxAgeMs) {
  if (!(Date.now() - remembered.get(path)?.at < maxAgeMs))
    remembered.set(path, { body: await get(path), at: Date.now() });
  return remembered.get(path).body;
}

// A Map from each series to its value.
export const getMetrics = () => call("metrics", {}, (text) => text.startsWith("# HELP") && new Map(
  text.split("\n").filter((line) => line && !line.startsWith("#"))
    .map((line) => line.split(" ")).map(([name, value]) => [name, Number(value)])));
