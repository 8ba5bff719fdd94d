/* What makes a simulated host look like tenure-agent to a controller: connections and a token of
 * its own, a full heartbeat, and the agent's way of taking work. Its sandboxes start and stop at
 * once, and it runs no commands. test_simulated_agent.py holds its traffic to the real one's. */
#pragma once

#include "host.h"

/* One for renewals and heartbeats, one that holds the poll and one for writes. The last closes when
 * it has been idle for two intervals, and calls that overlap open more. */
enum { AGENT_CONNECTIONS = 3 };

struct agent;

/* If the fleet has a token, the host's own is "tenure_host_" and the SHA-256 of that token followed
 * by the host's name. `joined` is called once, when its first inventory has been taken. */
struct agent *agent_new(struct fleet *fleet, int number, void (*joined)(void *host), void *host);

/* Sends a CALL_RENEW or a CALL_HEARTBEAT at once. Only one of each may be under way. */
void agent_send(struct agent *agent, enum call_kind kind, struct turn *turn);

/* Give it each grant. It asks for work from the first on. */
void agent_take_grant(struct agent *agent, int64_t generation, int64_t latency_ms);

int agent_write_heartbeat(const struct agent *agent, char *body, size_t size);

/* Abandons the calls under way. Accepts NULL. */
void agent_free(struct agent *agent);

/* From a renewal that was sent then, and has been granted, to the next. */
int64_t agent_renewal_gap_ms(const struct agent *agent, int64_t sent_ms);
