/* Relays one command to a sandbox's host through the database, and its output back. It runs at most
 * once, and any controller may serve either end. */
#pragma once

#include "controller/handlers/exec_output.h"

struct command {
    struct request *request;
    const struct command_kind *kind;
    GByteArray *output[STREAM_COUNT]; /* what has come and has not been passed on */

    char *id;
    struct watcher *watcher;
    int64_t seq;
    int64_t give_up_at_ms;
    size_t counted_bytes;
    bool streaming; /* the reply has begun */
};

struct command_kind {
    const char *name;
    int max_output_bytes; /* for each stream */
    /* For a streamed reply: passes on the output so far, removing what it sends. */
    void (*forward)(struct command *command, bool is_last);
    /* Finishes the request, after a command that its host carried out. */
    void (*finish)(struct command *command, json_t *result);
    /* For a kind that is safe to repeat: the refusal if no answer comes, whether or not it ran. */
    enum refusal unanswered;
};

/* Takes the reference to payload, which is what the host gets when it claims the command. */
void command_start(struct request *request, const struct command_kind *kind, json_t *payload,
                   int64_t run_within_ms);
