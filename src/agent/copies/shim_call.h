/* One call to a copy's shim: an order (such as exec or pause) on a connection of its own,
 * answered by one report. For an exec the order carries pipes, whose output is gathered here on
 * the event loop without passing through the shim. Closing the connection kills the exec, so
 * none outlives its timeout or the agent. */
#pragma once

#include "shim/protocol.h"

#include <event2/buffer.h>
#include <event2/event.h>

/* With this much of a stream waiting to be taken, the process that writes it is made to wait. */
enum { SHIM_CALL_BUFFER_BYTES = 512 * 1024 };

struct shim_call_order {
    enum shim_order_kind kind;
    const char *directory; /* the copy's */
    int64_t timeout_ms;

    /* For an exec. */
    const char *line;
    const void *input;
    size_t input_size;
    size_t max_output_bytes; /* of each stream; the rest is dropped */

    int file; /* for ORDER_GIVE_ENV */

    struct event *changed; /* made active when there is output, and when the call is over */
};

struct shim_call_stream {
    struct event *reader;
    struct evbuffer *bytes;
    size_t total;
};

struct shim_call {
    struct shim_call_stream streams[2]; /* stdout, stderr */
    bool over, timed_out, truncated;
    struct shim_report report; /* once over; all zero if none came */

    size_t max_output_bytes;
    struct event *changed, *answer;
};

/* A call with no order: over, with empty streams. */
struct shim_call *shim_call_new(void);

/* If the shim cannot be reached, the call is over at once with a report that says so. */
void shim_call_start(struct shim_call *call, struct event_base *base,
                     const struct shim_call_order *order);

/* Call after taking bytes from a stream. */
void shim_call_resume_reading(struct shim_call *call);

/* Kills the exec if it still runs. What it has written so far stays. */
void shim_call_end(struct shim_call *call);
void shim_call_free(struct shim_call *call);
