/* How hosts, sandboxes and events are shown. Several subcommands show each of them, and should
 * do so alike, so the columns are here. To show another field of a reply, add a row in views.c. */
#pragma once

#include "cli/output.h"

extern const struct column host_columns[], sandbox_columns[], event_columns[];

/* {"stale": 2, "fenced": 0} as "2 stale". */
cell_fn cell_counts;

/* Everything about one of them. */
void print_host(const json_t *host);
void print_sandbox(const json_t *sandbox);

/* A reply of GET /v1/sandboxes/{id}/queue. */
void print_queue_place(const json_t *place);

/* What keeps a host from starting all or some sandboxes, in a word or two, for the caller to free.
 * NULL if it reports nothing. */
char *host_fault(const json_t *host);

/* One of the host's drain_waits in words, for the caller to free. */
char *drain_wait_sentence(const json_t *host, const json_t *wait);

/* Words to follow "it ended because". */
const char *end_reason_words(const char *end_reason);

/* The outcome of POST /v1/explain in one line, for the caller to free. */
char *explanation_summary(const json_t *explanation);
