// Hosts whose requests get 401. They may be in no other list, and yet be running sandboxes.
import { get } from "./api.js";
import { el } from "./dom.js";
import { card, hostLink, note, table, time } from "./parts.js";

const MOST_LISTED = 256;
const REASONS = { no_token: "sends no token", invalid_token: "sends a token that is unknown, expired or revoked" };

export const getRefused = async () => (await get("v1/refused-hosts", { limit: MOST_LISTED })).items;

export const refusedCard = (page, hosts) => hosts.length > 0 && card(page, "Refused hosts",
  table("refused", {
    Host: (host) => host.known ? hostLink(host.agent_id) : host.agent_id,
    "Why*": (host) => [REASONS[host.reason] ?? host.reason, !host.known && ", and is not in the fleet"],
    Since: (host) => time(host.first_seen_at),
    "Last refused": (host) => time(host.last_seen_at),
  }, hosts, (host) => host.agent_id),
  note("An id here is only what a caller claimed. To readmit a host that is yours, put the output of ",
       el("code", "tenure token create --role host --agent HOST"),
       " in its agent's token file. The agent takes it up by itself, unless it is of Tenure 0.1.0 and needs a restart."));
