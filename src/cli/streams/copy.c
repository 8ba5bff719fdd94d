#include "cli/streams/copy.h"

#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/signals.h"

static char *file_path(const struct file_copy *copy, const char *route, const char *path,
                       const char *query)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, FALSE);
    g_autofree char *suffix = g_strconcat(route, "?path=", escaped, query, NULL);
    return sandbox_path(copy->sandbox, suffix);
}

bool copy_stat(const struct file_copy *copy, struct tenure_reply *reply)
{
    g_autofree char *path = file_path(copy, "/fs/stat", copy->remote, "");
    struct tenure_request request = { .path = path, .timeout_ms = STREAM_ANSWER_MS };
    return tenure_client_call(copy->client, &request, reply);
}

/* The name is always the one that the user typed, never one that the sandbox gave. */
bool copy_place(struct file_copy *copy, const char *source, const char *target,
                bool target_is_directory)
{
    g_autofree char *name = g_path_get_basename(source);
    bool has_name = !g_strv_contains((const char *[]){ "/", ".", "..", NULL }, name);
    bool is_inside = has_name && (target_is_directory || g_str_has_suffix(target, "/"));
    copy->placed = is_inside ? g_build_filename(target, name, NULL) : g_strdup(target);
    return is_inside;
}

void copy_open(struct file_copy *copy, const char *path, const char *query, bool downloads)
{
    g_autofree char *whole = file_path(copy, "/fs", path, query);
    struct tenure_request request = { .path = whole,
                                      .timeout_ms = STREAM_ANSWER_MS,
                                      .raw = downloads };
    signals_catch();
    http_stream_open(&copy->stream, copy->client, &request);
}

int copy_failure_status(struct file_copy *copy, const GError *error)
{
    const struct tenure_reply *reply = &copy->stream.reply;
    progress_end(&copy->progress);
    if (interruption)
        return EXIT_SIGNAL_BASE + interruption;
    if (copy->stream.has_ended && reply->status / 100 != 2)
        remote_complain(reply->status || reply->unsent ? NULL : "the copy was cut short", reply);
    else
        complain("%s", error ? error->message : "the copy was cut short");
    return EXIT_FAILURE;
}
