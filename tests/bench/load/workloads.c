/* The requests that a flood can send. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"

static void compose_renewal(const struct options *options G_GNUC_UNUSED, int host, int64_t version,
                            GString *path, GString *body, struct request *request G_GNUC_UNUSED)
{
    g_string_printf(path, "/v1/agents/host-%d/lease", host);
    g_string_printf(body, "{\"holder\":\"%032d\"", host);
    if (version)
        g_string_append_printf(body, ",\"lease_gen\":%" PRId64, version);
    g_string_append_c(body, '}');
}

static int64_t accept_renewal(const struct options *options G_GNUC_UNUSED,
                              const struct reply *reply)
{
    int64_t generation = strtoll(reply_member(reply, "lease_gen"), NULL, 10);
    return reply->status == 200 && generation > 0 ? generation : -1;
}

const struct workload renew_workload = { compose_renewal, accept_renewal };

static void compose_post(const struct options *options, int host, int64_t version G_GNUC_UNUSED,
                         GString *path, GString *body, struct request *request G_GNUC_UNUSED)
{
    char number[16];
    snprintf(number, sizeof number, "%08d", host);
    g_string_replace(g_string_append(path, options->path), "{n}", number, 0);
    g_string_replace(g_string_append(body, options->body), "{n}", number, 0);
}

static int64_t accept_post(const struct options *options, const struct reply *reply)
{
    if (options->code && !strstr(reply_member(reply, "code"), options->code))
        return -1;
    return reply->status == options->expect ? 0 : -1;
}

const struct workload post_workload = { compose_post, accept_post };

static void compose_get(const struct options *options, int host G_GNUC_UNUSED,
                        int64_t version G_GNUC_UNUSED, GString *path, GString *body G_GNUC_UNUSED,
                        struct request *request)
{
    request->method = "GET";
    g_string_append(path, options->path);
}

const struct workload get_workload = { compose_get, accept_post };
