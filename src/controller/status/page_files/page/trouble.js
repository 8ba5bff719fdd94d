// Says what is down, from the way in which a call failed.
import { hasToken, tokenRole } from "./api.js";
import { sentence } from "./format.js";

export const needsToken = (error) => Boolean(error?.code) && (error.status === 401 || error.status === 403);

function tokenTrouble(error) {
  if (!hasToken()) return error.status === 401 ? "" : sentence(error.message);
  if (error.status === 401) return sentence(error.message);
  return `This token${tokenRole() ? ` has the role ${tokenRole()}, which` : ""} cannot see the whole ` +
    "fleet. Use a read-only, operator or admin token. An admin makes one with: " +
    "tenure token create --role read-only";
}

// Empty if there is nothing to say.
export function troubleInWords(error) {
  if (!error) return "";
  if (needsToken(error)) return tokenTrouble(error);
  if (error.isUnanswered)
    return "The controller does not answer. It is down, or this browser cannot reach it.";
  if (!error.status) return `This page has a fault: ${error.message}`;
  if (!error.code)
    return `No controller answers behind the proxy, which said ${error.status}. ` +
      "The controllers are down, or their database is.";

  // The page writes nothing, and tries again by itself.
  const cause = error.message.replace(", and nothing was changed", "").replace("; try again", "");
  if (error.status === 400) return `The controller refuses this view: ${cause}.`;
  return error.code === "store_unavailable" && cause.startsWith("the database")
    ? `The controller is up, but ${cause}.` : sentence(cause);
}
