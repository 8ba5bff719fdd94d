#include "controller/check.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/json.h"
#include "embedded/embedded.h"
#include "http/server.h"
#include "store/session.h"

/* Each check prints what is well, and gives NULL or what is not. */

static char *check_certificate(const struct config *config, struct event_base *base)
{
    char *error = NULL;
    struct http_options options = { "127.0.0.1:0", config->tls_cert, config->tls_key, 1000 };
    struct http_server *server = http_server_open(base, &options, &error);
    if (!server)
        return error;
    int64_t left_s = http_server_certificate_expiry(server) - g_get_real_time() / G_USEC_PER_SEC;
    http_server_close(server);
    if (left_s <= 0)
        return g_strdup_printf("the certificate %s has expired", config->tls_cert);
    printf("ok: the certificate matches its key, and expires in %.1f days\n",
           (double)left_s / 86400);
    return NULL;
}

static void report_server(json_t *server)
{
    if (!field_flag(server, "fsync"))
        printf(
            "warning: the database has fsync off, so a power cut can lose what was acknowledged\n");
    printf("ok: PostgreSQL %s takes writes\n", field_text(server, "server_version"));
}

static char *check_schema(struct session *session)
{
    char *error = NULL;
    json_auto_t *plan = session_upgrade(session, true, &error);
    if (!plan)
        return error;
    json_int_t from = field_integer(plan, "from_schema"), to = field_integer(plan, "to_schema");
    json_int_t from_logic = field_integer(plan, "from_logic");
    json_int_t to_logic = field_integer(plan, "to_logic");
    if (from == to && from_logic == to_logic)
        printf("ok: the schema is current, at version %lld with logic %lld\n", to, to_logic);
    else
        printf("ok: the schema will go from version %lld to %lld at start, and its logic from %lld "
               "to %lld; that was rehearsed, and rolled back\n",
               from, to, from_logic, to_logic);
    return NULL;
}

static char *check_tokens(struct session *session, json_t *server)
{
    char *error = NULL;
    json_auto_t *state = field_flag(server, "has_token_table")
                             ? session_ask(session, OP_READ_TOKEN_STATE, json_object(), &error)
                             : NULL;
    if (error || field_flag(state, "required"))
        return error;
    return g_strdup(
        "listening beyond loopback needs a token: run `tenure token create --role admin`");
}

static char *check_database(const struct config *config, const char *conninfo)
{
    char *error = NULL;
    struct session *session = session_open(conninfo, false, &error);
    if (!session)
        return error;
    g_autofree char *cause = NULL;
    json_auto_t *server = session_ask(session, OP_CHECK_DATABASE, json_object(), &cause);
    if (server)
        report_server(server);
    error = server ? check_schema(session) : g_strdup_printf("cannot use the database: %s", cause);
    if (!error && !config->loopback)
        error = check_tokens(session, server);
    session_close(session);
    return error;
}

static char *check_embedded(const struct config *config)
{
    g_autofree char *data_dir =
        config->data_dir ? g_strdup(config->data_dir) : embedded_default_dir();
    g_autofree char *why_not = NULL;
    g_autofree char *conninfo = embedded_locate(data_dir, &why_not);
    if (conninfo)
        return check_database(config, conninfo);
    printf("not tested: the embedded database, which starts with tenured (%s)\n", why_not);
    return NULL;
}

int check_setup(const struct config *config)
{
    printf("ok: the settings work together, and give a detection window of %s; a fleet that "
           "already runs may have other timers, which `tenure timing` shows\n",
           DURATION_TEXT(config->timing.detection_window_ms));
    struct event_base *base = event_base_new();
    g_autofree char *error = config->tls_cert ? check_certificate(config, base) : NULL;
    event_base_free(base);
    if (!error)
        error =
            config->database ? check_database(config, config->database) : check_embedded(config);
    fflush(stdout);
    if (error)
        fprintf(stderr, "tenured: %s\n", error);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
