/* A flood of requests that are written out beforehand, a line each: a bearer token or nothing, the
 * method, the path and the body, with a space between. The lines are dealt to the keys in turn, and
 * each key sends its own in order, so a line can count on the one `--hosts` before it having been
 * answered. */
#include <string.h>

#include "load.h"

static void compose(const struct options *options, int host, int64_t version G_GNUC_UNUSED,
                    GString *path, GString *body, struct request *request)
{
    static size_t *turns;
    if (!turns)
        turns = g_new0(size_t, options->hosts);
    size_t at = turns[host]++ * (size_t)options->hosts + (size_t)host;
    if (at >= options->lines->len)
        g_error("the script has no line %zu", at + 1);
    char *line = options->lines->pdata[at];
    const char *token = strsep(&line, " ");
    request->token = *token ? token : NULL;
    request->method = line ? strsep(&line, " ") : "";
    g_string_append(path, line ? strsep(&line, " ") : "");
    g_string_append(body, line ? line : "");
}

static int64_t accept_success(const struct options *options G_GNUC_UNUSED,
                              const struct reply *reply)
{
    return reply->status / 100 == 2 ? 0 : -1;
}

const struct workload script_workload = { compose, accept_success };
