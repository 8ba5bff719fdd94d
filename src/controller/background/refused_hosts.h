/* Makes hosts that get 401 visible, as after a restore from before they joined. Anyone can send
 * such a request in any name, so a refusal costs only an entry in a table of bounded size. Once a
 * second that goes to the database in one transaction, on no lane that leases depend on. */
#pragma once

#include "store/store.h"

struct refused_hosts;

struct refused_hosts *refused_hosts_start(struct event_base *base, struct store *store);
void refused_hosts_free(struct refused_hosts *refused);

/* `id` is as the request gave it, and is ignored unless it is well formed. */
void refused_hosts_note(struct refused_hosts *refused, const char *id, enum refusal reason);

/* How many all controllers together are refusing, as last read. */
int64_t refused_hosts_count(const struct refused_hosts *refused);
