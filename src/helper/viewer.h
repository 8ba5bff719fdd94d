/* The stream that is attached to an exec, as its keeper sees it. Nothing here blocks. */
#pragma once

#include "stream/frame.h"

struct viewer {
    int in, out;
    int tether;        /* to its helper; -1 while there is no viewer */
    uint64_t position; /* in the recent output */
    bool is_leaving;   /* its last message is in the outbox */
    GString *outbox;

    struct frame_reader reader;
    char inbox[FRAME_DATA_MAX_BYTES];
    const char *unread;
    size_t unread_bytes;
    struct frame_piece input; /* that the process has not yet taken */
};

/* Takes the descriptors. */
void viewer_open(struct viewer *viewer, int in, int out, int tether, uint64_t position);
void viewer_close(struct viewer *viewer);
bool viewer_is_open(const struct viewer *viewer);

/* Both take the reference to the message. After the second it is given nothing more. */
void viewer_tell(struct viewer *viewer, json_t *message);
void viewer_dismiss(struct viewer *viewer, json_t *last);

/* Both are false once the stream has gone. Fill the inbox only when nothing in it is unread. */
bool viewer_flush(struct viewer *viewer);
bool viewer_fill(struct viewer *viewer);
