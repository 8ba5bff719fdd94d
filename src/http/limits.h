/* Every limit of the HTTP server. docs/limits.md states them for users. */
#pragma once

enum {
    /* One request. */
    HTTP_MAX_HEADER_BYTES = 16 << 10, /* the request line and every header together */
    HTTP_MAX_BODY_BYTES = 16 << 20,
    HTTP_MAX_JSON_DEPTH = 32,
    HTTP_MAX_JSON_VALUES = 100000, /* a parsed value costs up to 80 times its text */

    /* A request must arrive, and a reply leave, within the deadline. Bytes that have moved extend
     * it at the slowest rate allowed, so a file gets its time and a drip does not. */
    HTTP_TRANSFER_DEADLINE_MS = 10000,
    HTTP_SLOWEST_BYTES_PER_SECOND = 64 << 10,
    HTTP_LINGER_MS = 5000, /* for a refused client to stop sending and read why */
    HTTP_LINGER_BYTES = 2 * HTTP_MAX_BODY_BYTES,

    /* One stream. */
    HTTP_READ_BYTES = 128 << 10,              /* at a time */
    HTTP_MAX_BEHIND_STREAM_BYTES = 128 << 10, /* sent after its request, and not yet due */
    HTTP_MAX_STREAM_BACKLOG_BYTES = 32 << 20, /* JSON can make an exec's output six times longer */
    HTTP_STREAM_COMMENT_MS = 15000,

    /* All requests and replies in memory. Past it, only small ones go on. */
    HTTP_BUFFER_BUDGET_BYTES = 256 << 20,
    HTTP_SMALL_BYTES = 8 << 10,

    /* Connections: as many as there are descriptors, less those reserved for the database. */
    HTTP_MAX_CONNECTIONS = 100000,
    HTTP_RESERVED_DESCRIPTORS = 128,
    HTTP_LISTEN_BACKLOG = 65535, /* the kernel lowers it to net.core.somaxconn */

    /* Urgent connections lose their precedence while other events have waited this long. */
    HTTP_OVERTAKEN_MS = 250,

    /* When connections run out, this many untrusted ones may stay, and each for this long: a new
     * host needs the room and the time to say who it is. */
    HTTP_NEWCOMER_CONNECTIONS = 64,
    HTTP_NEWCOMER_MS = 250,
};
