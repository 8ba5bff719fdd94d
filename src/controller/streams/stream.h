/* A stream joins a client's call to a connection that the sandbox's host opens for the purpose. The
 * database only decides who may open it: a command that carries a ticket is claimed like any other,
 * and the host then dials this controller with that ticket. Bytes go from socket to socket, and
 * each side is read only as fast as the other takes them.
 *
 * Nothing happens in the sandbox before its host has connected. So until then a stream can be given
 * up safely, or handed to the relay through the database, which is what released hosts have. */
#pragma once

#include "controller/api/request.h"
#include "stream/frame.h"

struct stream;

/* What one sort of stream does with its client. Any function but `ended` may be NULL, and any may
 * end the stream. Messages from the host may come from inside a sandbox, so trust none. */
struct stream_kind {
    const char *command; /* its kind in the work list; NULL is "stream" */
    size_t state_bytes;
    size_t piece_max_bytes; /* of output at a time; 0 for no limit */
    bool reads_files;       /* and does no more, so it may be served from kept files */

    void (*connected)(struct stream *stream);
    void (*started)(struct stream *stream, const json_t *message); /* once, before any output */
    void (*message)(struct stream *stream, const json_t *message);
    void (*output)(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size);
    void (*ended)(struct stream *stream, json_t *last); /* unless in an error; must end it */

    size_t (*input)(struct stream *stream, const char *bytes, size_t size); /* see call_flow */
    void (*input_ended)(struct stream *stream);

    /* For a reply that has begun and has a way to tell of an error. Any other is aborted. */
    void (*tell_error)(struct stream *stream, const char *code, const char *words);
    void (*keep_alive)(struct stream *stream);
    void (*clear)(struct stream *stream); /* frees what is in the state */
};

struct stream_order {
    const struct stream_kind *kind;
    json_t *claim;     /* what the host gets with its claim, or NULL */
    json_t *request;   /* what it is sent once it has connected, or NULL */
    int64_t within_ms; /* from then until the end; 0 for no limit */

    /* For a request that released hosts can serve too. `why_not` is why no stream did. */
    void (*relay)(struct request *request, const char *why_not);
};

struct stream {
    struct request *request; /* NULL once it has been closed */
    struct services *services;
    struct stream_order order;
    void *state;      /* the kind's own, which starts as zero */
    bool is_replying; /* the kind sets this once the reply has begun */
    int64_t age_ms;   /* since the host connected; the kind may move order.within_ms */

    char *id, *ticket_hash;
    char *project; /* or NULL */
    int64_t fencing_token;
    struct watcher *claim_watcher, *copy_watcher;
    struct event *tick;
    struct call *host; /* NULL unless it is connected */
    struct frame_reader reader;
    int64_t give_up_at_ms, silent_ms, pinged_at_ms;
    int64_t patience_ms; /* the longest TTL during this silence: pings were paced by it */
    bool has_connected, has_started, holds_host, is_ending;
    bool may_read_kept; /* it reads files, of a sandbox that has keep_files_seconds */
};

/* Takes the references in the order. */
void stream_open(struct request *request, struct stream_order order);

/* To the host. No bytes is the end of the input. The second takes the reference to the message. */
void stream_send_input(struct stream *stream, const void *bytes, size_t size);
void stream_send_message(struct stream *stream, json_t *message);

/* The three ways to end one. The first gives the request back, for the caller to finish. The second
 * ends a reply that has begun, once the client has taken it. In the third, words may be NULL. */
struct request *stream_close(struct stream *stream);
void stream_finish(struct stream *stream);
void stream_fail(struct stream *stream, enum refusal refusal, const char *words);

/* For opening.c, which has a stream until its host has connected. */
struct stream *stream_new(struct request *request, struct stream_order order);
void stream_connect(struct stream *stream, struct call *host);
void stream_watch_copy(struct stream *stream);
int64_t stream_ping_ms(const struct config *config);
struct stream *stream_ref(struct stream *stream);
void stream_unref(struct stream *stream);
