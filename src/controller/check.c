#include "controller/check.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"
#include "base/json.h"
#include "http/server.h"
#include "store/embedded.h"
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

static char *check_server(json_t *server)
{
    const char *encoding = field_text(server, "encoding");
    if (field_integer(server, "server_version") < 15)
        return g_strdup("the database server is older than PostgreSQL 15");
    if (!g_str_equal(encoding, "UTF8") && !g_str_equal(encoding, "SQL_ASCII"))
        return g_strdup_printf("the database's encoding is %s, not UTF8", encoding);
    if (!field_flag(server, "fsync"))
        printf(
            "warning: the database has fsync off, so a power cut can lose what was acknowledged\n");
    printf("ok: PostgreSQL %lld takes writes\n", field_integer(server, "server_version"));
    return NULL;
}

static char *check_schema(struct session *session, json_t *server)
{
    char *error = NULL;
    json_auto_t *schema = field_flag(server, "has_schema")
                              ? session_ask(session, OP_CHECK_SCHEMA, json_object(), &error)
                              : NULL;
    json_int_t version = field_integer(schema, "schema_version");
    if (error)
        return error;
    if (version > store_schema_version())
        return g_strdup_printf(
            "the database's schema is version %lld, newer than this program's %d", version,
            store_schema_version());
    if (version < store_schema_version() && !field_flag(server, "may_create"))
        return g_strdup("the role may not create tables; make it the owner of the database");
    if (version < store_schema_version())
        printf("ok: the schema will go from version %lld to %d at start\n", version,
               store_schema_version());
    else
        printf("ok: the schema is current, at version %lld\n", version);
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
    error = server ? check_server(server) : g_strdup_printf("cannot use the database: %s", cause);
    if (!error)
        error = check_schema(session, server);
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
    printf("ok: the settings work together; the detection window is %s\n",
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
