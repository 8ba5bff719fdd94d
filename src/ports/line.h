/* A line is a connection to a port inside a sandbox. The copy's shim runs tenure-helper to make it,
 * so it works whatever network the sandbox has, and never while the copy is frozen.
 *
 * Where it can, the helper hands its socket over and exits. A connection then costs the sandbox no
 * process, and a server's last bytes survive its exit. From a guest no socket can be passed, so
 * there the helper stays, and the bytes travel in frames. Sockets only ever come out of a sandbox:
 * one of the host's, passed in, could be connected to anything on the host's network. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct line_source {
    struct event_base *base;
    int helper; /* the program, as a sealed file */
    bool framed;
};

struct port_line {
    int fd;
    int shim; /* of a framed line: closing it ends the helper. Otherwise -1. */
};

enum line_outcome {
    LINE_OPEN,
    LINE_REFUSED, /* nothing accepts connections on that port */
    LINE_ASLEEP,  /* the copy is frozen, paused or ending */
    LINE_UNKNOWN, /* the sandbox had no room for the helper, or was too slow */
};

/* The callee owns the line, which is closed unless the outcome is LINE_OPEN. */
typedef void line_fn(void *caller, enum line_outcome outcome, struct port_line line);

enum line_use { LINE_TO_CARRY, LINE_TO_PROBE };

/* Calls `done` once, from the loop. A probe's line is good only for closing. */
void line_open(const struct line_source *source, int port, enum line_use use, line_fn *done,
               void *caller);
void line_close(struct port_line *line);

/* A non-blocking connection to the copy's shim; or -1, with errno. */
int line_connect_to_shim(void);
