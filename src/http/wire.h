/* An accepted socket on the event loop, with or without TLS, and the output that the kernel has not
 * yet taken. It knows nothing of HTTP. Its owner is called only from the loop, and must not free
 * the wire inside such a call. */
#pragma once

#include <event2/event.h>
#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

struct wire {
    int fd;
    SSL *session; /* NULL if it is plain */
    struct event *readable, *writable;
    struct evbuffer *output;
    uint64_t sent_bytes;
    bool wants_input, broken;
    bool read_awaits_room; /* TLS has to write before it can read on */

    void (*can_read)(void *owner);
    void (*wrote)(void *owner); /* some output has left, or the wire has broken */
    void *owner;
};

enum { WIRE_ENDED = 0, WIRE_NOTHING_YET = -1, WIRE_BROKEN = -2 };

/* The last three members must be set. Takes the socket; tls may be NULL. Input is wanted. */
void wire_open(struct wire *wire, struct event_base *base, int fd, SSL_CTX *tls);
void wire_close(struct wire *wire);

/* A count of bytes, or one of the constants above. After WIRE_ENDED it can still be written to. */
ssize_t wire_read(struct wire *wire, char *bytes, size_t size);

void wire_want_input(struct wire *wire, bool wanted);

/* If input is wanted, has can_read called, whether or not anything has arrived. */
void wire_poke(struct wire *wire);

/* Queues bytes, which leave later in this pass of the loop. */
void wire_write(struct wire *wire, const void *bytes, size_t size);
size_t wire_backlog(const struct wire *wire);

/* The backlog, and what the kernel holds that the peer has not acknowledged. */
size_t wire_undelivered(const struct wire *wire);

/* Has the output flushed and `wrote` called in this pass of the loop. */
void wire_flush_soon(struct wire *wire);

/* Gives the kernel as much output as it will take without waiting. */
void wire_flush(struct wire *wire);

/* Tells the peer that nothing more will come. */
void wire_end_output(struct wire *wire);

/* Whether the peer has reset the connection. For use once input has ended. */
bool wire_was_reset(const struct wire *wire);

/* Makes wire_close reset the connection, so that the peer cannot take it for a proper end. */
void wire_reset_on_close(struct wire *wire);

/* Has the kernel notice a peer that vanishes while nothing is being sent. */
void wire_keep_alive(struct wire *wire);

/* Reading that is due to run keeps the priority that it had. */
void wire_set_priority(struct wire *wire, int priority);
