/* The host's ports that it gives to sandboxes. A balancer may still have a route to a copy that has
 * gone, so a port rests before it is given again, and ports are given in turn. There is no I/O
 * here, and time is an argument. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct port_pool {
    int first, count;
    int64_t rest_ms;
    int next;              /* counted from `first` */
    int64_t *free_at_ms;   /* for each */
    const char **taken_by; /* for each, an interned project; NULL if it is not known */
};

/* `saved` is what port_pool_save gave, or NULL. It has no times, since no clock can be trusted
 * across a reboot: each port that was in use or resting then begins a whole rest now. */
void port_pool_open(struct port_pool *pool, int first, int last, int64_t rest_ms,
                    const json_t *saved, int64_t now_ms);
void port_pool_close(struct port_pool *pool);
json_t *port_pool_save(const struct port_pool *pool, int64_t now_ms);

enum { PORT_POOL_RESTING_ALLOWED = 1000 };

/* The next free port, which is then held; 0 if there is none. So that no project rests the whole
 * range, one with more resting than are free, and than PORT_POOL_RESTING_ALLOWED, gets the one of
 * its own that has rested longest. Every port in use must have been held at this same `now_ms`.
 * `project` may be NULL. */
int port_pool_take(struct port_pool *pool, const char *project, int64_t now_ms);

/* Says that a port is still in use: its rest counts from the last such call. False if the port is
 * not of this pool. */
bool port_pool_hold(struct port_pool *pool, int port, int64_t now_ms);

int port_pool_count_free(const struct port_pool *pool, int64_t now_ms);
