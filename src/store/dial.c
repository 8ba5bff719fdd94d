#include "store/dial.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "store/reply_timer.h"
#include "store/resolve.h"

/* More than a handshake with TLS and a password has. Beyond them, the server is trickling. */
enum { TIMED_STEPS_MAX = 16 };

struct servers {
    char *conninfo;
    char **hosts, **addresses, **ports;
    unsigned count, preferred;
};

struct dial {
    struct event_base *base;
    struct servers *servers;
    int64_t attempt_timeout_ms;
    dialed_fn *done;
    void *caller;

    unsigned first, tried; /* servers */
    char **addresses;      /* of the server being tried */
    unsigned next_address;
    struct name_lookup *lookup;
    PGconn *connection;
    struct event *socket;
    struct reply_timer timer;
    unsigned steps; /* of this attempt */
    char *error;
    char sqlstate[SQLSTATE_SIZE];
};

static const char *option(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val;
    return NULL;
}

/* What libpq would use where the connection string is silent: the service file's values, and then
 * the environment's. It reads a service for its defaults only if the environment names it. */
static PQconninfoOption *defaults_for(const char *service)
{
    g_autofree char *before = g_strdup(g_getenv("PGSERVICE"));
    if (service)
        g_setenv("PGSERVICE", service, true);
    PQconninfoOption *defaults = PQconndefaults();
    if (before)
        g_setenv("PGSERVICE", before, true);
    else
        g_unsetenv("PGSERVICE");
    return defaults;
}

static char **option_list(const PQconninfoOption *options, const PQconninfoOption *defaults,
                          const char *keyword)
{
    const char *value = option(options, keyword);
    if (!value)
        value = option(defaults, keyword);
    return g_strsplit(value ? value : "", ",", 0);
}

struct servers *servers_new(const char *conninfo)
{
    PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
    if (!options)
        return NULL;
    PQconninfoOption *defaults = defaults_for(option(options, "service"));
    struct servers *servers = g_new0(struct servers, 1);
    servers->conninfo = g_strdup(conninfo);
    servers->hosts = option_list(options, defaults, "host");
    servers->addresses = option_list(options, defaults, "hostaddr");
    servers->ports = option_list(options, defaults, "port");
    servers->count = MAX(1, MAX(g_strv_length(servers->hosts), g_strv_length(servers->addresses)));
    PQconninfoFree(options);
    PQconninfoFree(defaults);
    return servers;
}

void servers_free(struct servers *servers)
{
    g_free(servers->conninfo);
    g_strfreev(servers->hosts);
    g_strfreev(servers->addresses);
    g_strfreev(servers->ports);
    g_free(servers);
}

void servers_rotate(struct servers *servers)
{
    servers->preferred = (servers->preferred + 1) % servers->count;
}

static unsigned current_server(const struct dial *dial)
{
    return (dial->first + dial->tried - 1) % dial->servers->count;
}

/* A list of one applies to every server. */
static const char *entry(const struct dial *dial, char **list)
{
    unsigned length = g_strv_length(list), index = length == 1 ? 0 : current_server(dial);
    return index < length ? list[index] : "";
}

static void abandon_attempt(struct dial *dial)
{
    g_clear_pointer(&dial->socket, event_free);
    g_clear_pointer(&dial->connection, PQfinish);
    g_clear_pointer(&dial->lookup, lookup_cancel);
}

void dial_cancel(struct dial *dial)
{
    abandon_attempt(dial);
    event_free(dial->timer.event);
    g_strfreev(dial->addresses);
    g_free(dial->error);
    g_free(dial);
}

static void finish(struct dial *dial)
{
    PGconn *connection = g_steal_pointer(&dial->connection);
    g_autofree char *error = g_steal_pointer(&dial->error);
    dialed_fn *done = dial->done;
    void *caller = dial->caller;
    g_autofree char *sqlstate = g_strdup(dial->sqlstate);
    dial_cancel(dial);
    done(caller, connection, error, sqlstate);
}

static void try_next(struct dial *dial);

/* libpq gives the SQLSTATE of a refused connection only inside its verbose message:
 * "... FATAL:  53300: too many connections\nLOCATION: ...". */
static void fail_attempt(struct dial *dial, const char *error)
{
    g_auto(GStrv) parts = g_regex_split_simple(":  ([0-9A-Z]{5}): (.*)", error, G_REGEX_RAW, 0);
    bool refused = g_strv_length(parts) >= 3;
    g_free(dial->error);
    dial->error = refused ? g_strconcat(parts[0], ": ", parts[2], NULL) : g_strdup(error);
    g_strlcpy(dial->sqlstate, refused ? parts[1] : "", sizeof dial->sqlstate);
    abandon_attempt(dial);
    try_next(dial);
}

static void on_socket(evutil_socket_t fd, short what, void *argument);

/* libpq may swap the socket under the same number, so the event is made anew for each step. Each
 * is timed afresh, since a busy loop takes long to get round to the next. */
static void await_socket(struct dial *dial, short what)
{
    dial->socket = event_new(dial->base, PQsocket(dial->connection), what, on_socket, dial);
    event_add(dial->socket, NULL);
    if (dial->steps++ < TIMED_STEPS_MAX)
        reply_timer_start(&dial->timer, dial->attempt_timeout_ms);
}

static void on_socket(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct dial *dial = argument;
    g_clear_pointer(&dial->socket, event_free);

    PostgresPollingStatusType status = PQconnectPoll(dial->connection);
    if (status == PGRES_POLLING_OK) {
        dial->servers->preferred = current_server(dial);
        PQsetErrorVerbosity(dial->connection, PQERRORS_DEFAULT);
        finish(dial);
    } else if (status == PGRES_POLLING_FAILED) {
        fail_attempt(dial, PQerrorMessage(dial->connection));
    } else {
        await_socket(dial, status == PGRES_POLLING_READING ? EV_READ : EV_WRITE);
    }
}

static void connect_to(struct dial *dial, const char *address)
{
    const char *port = entry(dial, dial->servers->ports);
    if (!*port && dial->servers->count > 1)
        port = "5432"; /* an empty value would leave the whole list in force */

    const char *const keywords[] = {
        "fallback_application_name", "dbname",          "host", "hostaddr", "port",
        "target_session_attrs",      "client_encoding", NULL
    };
    const char *const values[] = { "tenured",
                                   dial->servers->conninfo,
                                   entry(dial, dial->servers->hosts),
                                   address,
                                   port,
                                   "read-write",
                                   "UTF8",
                                   NULL };
    dial->connection = PQconnectStartParams(keywords, values, true);
    PQsetErrorVerbosity(dial->connection, PQERRORS_VERBOSE);
    if (PQstatus(dial->connection) == CONNECTION_BAD)
        fail_attempt(dial, PQerrorMessage(dial->connection));
    else
        await_socket(dial, EV_WRITE);
}

static void on_resolved(void *caller, char **addresses)
{
    struct dial *dial = caller;
    dial->lookup = NULL;
    dial->addresses = addresses;
    g_autofree char *error =
        g_strdup_printf("cannot resolve the name %s", entry(dial, dial->servers->hosts));
    fail_attempt(dial, error); /* which stands only if there is no address to try */
}

static void try_next(struct dial *dial)
{
    dial->steps = 0;
    reply_timer_start(&dial->timer, dial->attempt_timeout_ms);
    if (dial->addresses && dial->addresses[dial->next_address]) {
        connect_to(dial, dial->addresses[dial->next_address++]);
        return;
    }
    if (dial->tried == dial->servers->count) {
        finish(dial);
        return;
    }

    g_clear_pointer(&dial->addresses, g_strfreev);
    dial->next_address = 0;
    dial->tried++;
    const char *host = entry(dial, dial->servers->hosts);
    const char *address = entry(dial, dial->servers->addresses);
    if (*address || !*host || *host == '/' || *host == '@' || g_hostname_is_ip_address(host))
        connect_to(dial, address);
    else if (!(dial->lookup = lookup_start(dial->base, host, on_resolved, dial)))
        fail_attempt(dial, "cannot start a name lookup");
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct dial *dial = argument;
    bool our_move = dial->lookup ? lookup_has_answer(dial->lookup) : socket_is_ready(dial->socket);
    if (!dial->tried)
        dial->first = dial->servers->preferred;
    else if (reply_timer_put_off(&dial->timer, our_move, monotonic_ms()))
        return;
    fail_attempt(dial, "the server did not answer in time");
}

struct dial *dial_start(struct event_base *base, struct servers *servers, int64_t delay_ms,
                        int64_t attempt_timeout_ms, dialed_fn *done, void *caller)
{
    struct dial *dial = g_new(struct dial, 1);
    *dial = (struct dial){ base, servers, attempt_timeout_ms, done, caller };
    dial->timer.event = evtimer_new(base, on_timer, dial);
    reply_timer_start(&dial->timer, delay_ms);
    return dial;
}
