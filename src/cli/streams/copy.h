/* The two directions of `tenure cp`. Both place a copy as cp -r does: inside the target if that is
 * a directory or ends with a slash, and otherwise under the target's own name. Files go as they
 * are and trees as tar archives, a piece at a time. */
#pragma once

#include "cli/invocation.h"
#include "cli/streams/http_stream.h"
#include "cli/streams/progress.h"

struct file_copy {
    struct tenure_client *client;
    const char *sandbox, *remote, *local;
    bool is_standard; /* the local end is standard input or output */

    struct http_stream stream;
    struct progress progress;
    char *placed; /* the copy's path, at whichever end */
};

/* Each says what went wrong, and gives the exit status. */
int copy_in(struct file_copy *copy);
int copy_out(struct file_copy *copy);

/* What the two share. */

/* Asks about the remote path. The caller frees the reply. */
bool copy_stat(const struct file_copy *copy, struct tenure_reply *reply);

/* Sets `placed`. True if it lies inside the target, under the source's name. */
bool copy_place(struct file_copy *copy, const char *source, const char *target,
                bool target_is_directory);

/* Opens the stream on /fs for that path. `query` is more of the query, such as "&format=tar". */
void copy_open(struct file_copy *copy, const char *path, const char *query, bool downloads);

/* Says why the copy failed: the stream's cause if that has failed, and otherwise `error`. */
int copy_failure_status(struct file_copy *copy, const GError *error);
