/* The things that tenure-helper can be asked to do. Each reads and writes its stream as it needs,
 * and gives the message that ends it; or NULL if another process has taken that over. */
#pragma once

#include <unistd.h>

#include "base/json.h"
#include "stream/frame_io.h"

enum { STREAM_IN = STDIN_FILENO, STREAM_OUT = STDOUT_FILENO };

struct helper_job {
    json_t *request;
    const char *execs; /* the directory of the keepers' sockets */
};

json_t *serve_get_file(const struct helper_job *job);
json_t *serve_put_file(const struct helper_job *job);
json_t *serve_get_tree(const struct helper_job *job);
json_t *serve_put_tree(const struct helper_job *job);

json_t *serve_list(const struct helper_job *job);
json_t *serve_stat(const struct helper_job *job);
json_t *serve_remove(const struct helper_job *job);

json_t *serve_exec(const struct helper_job *job);
json_t *serve_execs(const struct helper_job *job);
json_t *serve_kept_exec(const struct helper_job *job);

json_t *serve_forward(const struct helper_job *job);
