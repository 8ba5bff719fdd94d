/* tenured: puts the controller together, runs its loop, and takes it apart. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/timer.h"
#include "controller/api/auth.h"
#include "controller/api/dispatch.h"
#include "controller/api/services.h"
#include "controller/api/turnstile.h"
#include "controller/background/fleet_timers.h"
#include "controller/background/housekeeping.h"
#include "controller/background/janitor.h"
#include "controller/background/queue_runner.h"
#include "controller/background/refused_hosts.h"
#include "controller/background/schema_upgrade.h"
#include "controller/check.h"
#include "controller/placement/fleet_scanner.h"
#include "controller/streams/census.h"
#include "embedded/embedded.h"
#include "http/server.h"

enum { PRIORITIES = 3, SLICE_MS = 5 };
enum { IDLE_CONNECTION_MS = 120000, STOP_LEAST_MS = 1000, STOP_MOST_MS = 5000, STOP_POLL_MS = 5 };

/* What systemd is asked for beyond the grace, which the embedded database may need. */
enum { AFTER_GRACE_MS = 90000 };

static int exit_status = EXIT_SUCCESS;

/* All the parts. No other file sees this: each part is handed the ones that it needs. */
struct controller {
    struct config config;
    struct event_base *base;
    struct counters counters;
    struct services services; /* those that handlers use */
    struct fleet_clock *fleet_clock;
    struct reclaim *reclaim;
    struct power_fencer *power_fencer;
    struct queue_runner *queue_runner;
    struct schema_upgrade *upgrade;
    struct janitor *janitor;
};

static void on_timers_known(void *context)
{
    struct services *services = context;
    store_schema_is_ready(services->store);
    log_info("database ready");
    auth_start(services->auth);
    housekeeping_start(services->housekeeping);
}

static void on_timers_changed(void *context)
{
    struct services *services = context;
    housekeeping_retime(services->housekeeping);
}

static void on_upgraded(void *context, const char *error)
{
    struct controller *controller = context;
    if (error) {
        log_error("cannot use the database", "error", error);
        exit_status = EXIT_FAILURE;
        event_base_loopbreak(controller->base);
    } else {
        fleet_timers_start(controller->services.fleet_timers, on_timers_known);
    }
}

static void on_exposed(void *context)
{
    struct controller *controller = context;
    log_error("cannot listen beyond loopback while no token exists; make one with `tenure token "
              "create --role admin`",
              "listen", controller->config.listen);
    exit_status = EXIT_MISUSE;
    event_base_loopbreak(controller->base);
}

static void on_committed(void *context, const struct operation *operation)
{
    struct services *services = context;
    if (operation->changes_hosts)
        fleet_reader_note_write(services->fleet_reader);
}

static void on_notice(void *context, enum notice notice, const char *text)
{
    struct services *services = context;
    if (notice == NOTICE_CHANGED)
        changes_notice(services->changes, text);
    else if (notice == NOTICE_ANNOUNCED)
        changes_note_announced(services->changes, text);
    else if (notice == NOTICE_FLAP)
        services->counters->flaps++;
    else if (notice == NOTICE_TIMERS)
        fleet_timers_learn(services->fleet_timers, text);
    else if (notice == NOTICE_DISAGREEING &&
             fleet_timers_note_disagreeing(services->fleet_timers, text))
        fleet_reader_hurry(services->fleet_reader);
    else if (notice == NOTICE_ABANDONED)
        log_warn("ended a transaction whose controller had gone silent");
}

static void on_signal(evutil_socket_t signal, short what, void *argument)
{
    (void)what;
    struct controller *controller = argument;
    g_autofree char *error = NULL;
    if (signal != SIGHUP)
        event_base_loopbreak(controller->base);
    else if (!controller->config.tls_cert)
        log_info("nothing to reload: no certificate is set");
    else if (http_server_reload(controller->services.http, &error))
        log_info("certificate reloaded");
    else
        log_error("certificate not reloaded; the old one stays", "error", error);
}

/* Fed from the loop, and not tied to the database: a restart would not bring that back. */
static void on_watchdog(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what, (void)argument;
    sd_notify(false, "WATCHDOG=1");
}

/* Runs the loop for a moment. False if it was broken off, as by a signal. */
static bool turn_briefly(struct controller *controller)
{
    struct timeval step = timeval_from_ms(STOP_POLL_MS);
    event_base_loopexit(controller->base, &step);
    event_base_dispatch(controller->base);
    return !event_base_got_break(controller->base);
}

/* Every part works on meanwhile, since the calls that are under way need them all. Gives what is
 * left of the grace. */
static int64_t depart(struct controller *controller)
{
    struct departure *departure = &controller->services.departure;
    int64_t grace_ms = exit_status == EXIT_SUCCESS ? controller->config.shutdown_grace_ms : 0;
    sd_notifyf(false, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%lld",
               (long long)(grace_ms + AFTER_GRACE_MS) * 1000);
    log_info("stopping", "grace", DURATION_TEXT(grace_ms), "calls",
             LOG_INT((long long)departure->calls));
    departure_begin(departure, grace_ms, monotonic_ms());
    do {
        bool is_sending = !departure->calls && http_server_is_sending(controller->services.http);
        departure_step(departure, is_sending, monotonic_ms());
    } while (departure->stage != DEPARTURE_OVER && turn_briefly(controller));
    if (departure->calls)
        log_warn("cutting calls short", "calls", LOG_INT((long long)departure->calls));
    return departure->stage == DEPARTURE_OVER ? departure->end_at_ms - monotonic_ms() : 0;
}

/* Writes that are under way get a moment to finish, so that few callers are left not knowing. */
static void wind_down(struct controller *controller, int64_t grace_left_ms)
{
    int64_t until_ms = monotonic_ms() + CLAMP(grace_left_ms, STOP_LEAST_MS, STOP_MOST_MS);
    http_server_stop_listening(controller->services.http);
    controller->services.stopping = true;
    schema_upgrade_stop(controller->upgrade);
    fleet_timers_stop(controller->services.fleet_timers);
    housekeeping_stop(controller->services.housekeeping);
    queue_runner_stop(controller->queue_runner);
    turnstile_stop(controller->services.turnstile);
    fleet_scanner_stop(controller->services.fleet_scanner);
    fleet_scanner_stop(controller->services.summary_scanner);
    placer_stop(controller->services.placer);
    changes_stop(controller->services.changes);
    /* An answer in one turn can lead to a last read in the next. */
    for (int idle_turns = 0; idle_turns < 2 && monotonic_ms() < until_ms;) {
        turn_briefly(controller);
        idle_turns = store_is_idle(controller->services.store) ? idle_turns + 1 : 0;
    }
}

static void run(struct controller *controller)
{
    static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
    g_autoptr(GPtrArray) events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        g_ptr_array_add(events, evsignal_new(controller->base, signals[i], on_signal, controller));
        evsignal_add(events->pdata[i], NULL);
    }
    uint64_t watchdog_us;
    if (sd_watchdog_enabled(false, &watchdog_us) > 0) {
        g_ptr_array_add(events, event_new(controller->base, -1, EV_PERSIST, on_watchdog, NULL));
        timer_start(events->pdata[events->len - 1], (int64_t)watchdog_us / 3000);
    }

    fleet_timers_log(controller->services.fleet_timers);
    log_info("listening", "url", http_server_url(controller->services.http), "version",
             TENURE_VERSION);
    sd_notify(false, "READY=1");
    event_base_dispatch(controller->base);
    wind_down(controller, depart(controller));
}

static void make_parts(struct controller *controller)
{
    const struct config *config = &controller->config;
    const struct timing *timing = &config->timing;
    struct event_base *base = controller->base;
    struct services *services = &controller->services;
    struct store *store = services->store;
    struct fleet *fleet = services->fleet = fleet_new(config->placement);
    struct queue *queue = services->queue = queue_new(fleet);

    services->fleet_timers =
        fleet_timers_new(store, &controller->config.timing, on_timers_changed, services);
    services->auth = auth_new(base, store, config->loopback ? NULL : on_exposed, controller);
    services->refused_hosts = refused_hosts_start(base, store);
    services->changes = changes_new(base, store);
    services->fleet_reader = fleet_reader_new(base, store, queue, timing);
    services->turnstile = turnstile_new(base, dispatch_admitted);
    services->fleet_scanner = fleet_scanner_new(base, fleet);
    services->summary_scanner = fleet_scanner_new(base, fleet);
    services->placer =
        placer_new(base, store, queue, services->fleet_reader, timing, services->counters);
    services->streams = census_new(base);
    services->idle_polls = g_hash_table_new(g_str_hash, g_str_equal);

    services->fleet_clock = controller->fleet_clock = fleet_clock_new(
        store, fleet, services->changes, timing, fleet_timers_introduction(services->fleet_timers));
    controller->reclaim = reclaim_new(store, queue, services->placer, timing, config->reclaim_rate,
                                      services->counters);
    controller->power_fencer = power_fencer_new(store, config, services->counters);
    services->housekeeping = housekeeping_new(
        base,
        (struct housekeeping_needs){ store, fleet, services->fleet_reader, controller->fleet_clock,
                                     controller->reclaim, services->changes, timing,
                                     config->retention_ms, controller->power_fencer });
    controller->queue_runner = queue_runner_start(
        base, (struct queue_runner_needs){ store, queue, services->fleet_reader, services->placer,
                                           services->changes, timing, services->counters });
    controller->janitor = janitor_start(base, store, timing);
    controller->upgrade = schema_upgrade_start(base, store, on_upgraded, controller);
}

static void free_parts(struct controller *controller)
{
    /* Each of the first four finishes the requests that were waiting on it. */
    struct services *services = &controller->services;
    store_close(services->store);
    services->store = NULL;
    auth_free(services->auth);
    fleet_reader_free(services->fleet_reader);
    changes_free(services->changes);

    schema_upgrade_free(controller->upgrade);
    janitor_free(controller->janitor);
    housekeeping_free(services->housekeeping);
    refused_hosts_free(services->refused_hosts);
    reclaim_free(controller->reclaim);
    power_fencer_free(controller->power_fencer);
    queue_runner_free(controller->queue_runner);
    fleet_clock_free(controller->fleet_clock);
    fleet_timers_free(services->fleet_timers);
    turnstile_free(services->turnstile);
    fleet_scanner_free(services->fleet_scanner);
    fleet_scanner_free(services->summary_scanner);
    placer_free(services->placer);
    census_free(services->streams);
    g_hash_table_unref(services->idle_polls);
    tally_clear(&services->event_streams);
    tally_clear(&services->waits);
    tally_clear(&services->endpoint_waits);
    tally_clear(&services->reports);
    queue_free(services->queue);
    fleet_free(services->fleet);
}

static void serve(struct controller *controller, const char *conninfo)
{
    struct services *services = &controller->services;
    struct store_hooks hooks = { on_committed, on_notice, services };
    services->store = store_open(controller->base, conninfo, &controller->config.timing, &hooks);
    if (!services->store) {
        fputs("tenured: " MALFORMED_CONNINFO "\n", stderr);
        exit_status = EXIT_MISUSE;
        return;
    }
    make_parts(controller);
    run(controller);
    free_parts(controller);
}

static char *serve_embedded(struct controller *controller)
{
    const char *named_dir = controller->config.data_dir;
    g_autofree char *data_dir = named_dir ? g_strdup(named_dir) : embedded_default_dir();
    char *error = NULL;
    struct embedded *embedded = embedded_start(controller->base, data_dir, &error);
    if (embedded) {
        g_autofree char *conninfo = embedded_conninfo(data_dir);
        log_info("embedded database", "data_dir", data_dir, "conninfo", conninfo);
        serve(controller, conninfo);
        embedded_stop(embedded);
    }
    return error;
}

/* A stream switches its socket's events on and off, and the changelist tells the kernel only the
 * net result. A long run of ordinary events is broken off to look for renewals. */
static struct event_base *new_event_base(void)
{
    struct timeval slice = timeval_from_ms(SLICE_MS);
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    event_config_set_max_dispatch_interval(config, &slice, -1, 1);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    event_base_priority_init(base, PRIORITIES);
    return base;
}

int main(int argc, char **argv)
{
    struct controller controller = { .services = { &controller.config,
                                                   .counters = &controller.counters } };
    controller.counters.since_us = g_get_real_time();
    const struct config *config = &controller.config;
    config_load(&controller.config, argc, argv);
    signal(SIGPIPE, SIG_IGN);
    if (config->check) {
        exit_status = check_setup(config);
        config_free(&controller.config);
        return exit_status;
    }
    controller.base = new_event_base();

    g_autofree char *error = NULL;
    struct http_options options = {
        config->listen,
        config->tls_cert,
        config->tls_key,
        MAX(IDLE_CONNECTION_MS, 2 * config->timing.renew_interval_ms),
        dispatch,
        &controller.services,
        dispatch_streams_body,
    };
    controller.services.http = http_server_open(controller.base, &options, &error);
    if (controller.services.http && config->database)
        serve(&controller, config->database);
    else if (controller.services.http)
        error = serve_embedded(&controller);
    if (error) {
        log_error("cannot start", "error", error);
        exit_status = EXIT_FAILURE;
    }

    g_clear_pointer(&controller.services.http, http_server_close);
    event_base_free(controller.base);
    config_free(&controller.config);
    return exit_status;
}
