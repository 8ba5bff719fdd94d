/* Runs the simulated hosts, and reports on them when the driver asks. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "creator.h"
#include "host.h"
#include "load.h"

/* Hosts start one after another, so that setting up is no storm. A poll needs a handshake. */
enum { STARTS_PER_MS = 4, MS_PER_POLL = 2, ASSUMED_INTERVAL_MS = 10000 };

/* An agent needs three handshakes, so the next starts only when one has joined. */
enum { AGENTS_JOINING = 64 };

enum { PATIENCE_US = 30 * G_USEC_PER_SEC, LOOK_EVERY_MS = 50 };

static const char *const call_names[CALL_KINDS] = {
    "renewals", "heartbeats", "polls", "statuses", "inventories", "creates",
};

struct run {
    struct fleet fleet; /* first, so that a fleet is its run */
    struct host **hosts;
    int host_count, joined_count;
    const struct options *options;
    struct creator *creator;
    int64_t reported_us;
    struct event *settling;       /* pending while the report for a '.' waits */
    int64_t asked_us, cut_off_us; /* that report covers every call due before the cut-off */
    struct tally since_joining[CALL_KINDS];
};

static int count_unanswered(const struct run *run)
{
    int count = creator_unanswered(run->creator, run->cut_off_us);
    for (int i = 0; i < run->host_count; i++)
        count += host_unanswered(run->hosts[i], run->cut_off_us);
    return count;
}

static void report(struct run *run)
{
    int stale = 0, fenced = 0;
    for (int i = 0; i < run->host_count; i++) {
        stale += host_take_stale(run->hosts[i]);
        fenced += host_take_fenced(run->hosts[i]);
    }
    int64_t now_us = g_get_monotonic_time();
    double seconds = (double)(now_us - run->reported_us) / G_USEC_PER_SEC;
    run->reported_us = now_us;
    json_t *window =
        json_pack("{sf si si si si si}", "seconds", seconds, "joined", run->joined_count, "stale",
                  stale, "fenced", fenced, "unanswered", count_unanswered(run), "inventories_owed",
                  run->fleet.inventories_owed);
    for (int kind = 0; kind < CALL_KINDS; kind++) {
        tally_add(&run->since_joining[kind], &run->fleet.tallies[kind]);
        json_t *calls = tally_take(&run->fleet.tallies[kind]);
        json_object_set_new(calls, "since_joining", tally_latency(&run->since_joining[kind]));
        json_object_set_new(window, call_names[kind], calls);
    }
    print_report(window);
}

static void on_joined(struct fleet *fleet)
{
    struct run *run = (struct run *)fleet;
    if (run->options->agents && run->joined_count + AGENTS_JOINING < run->host_count)
        host_start(run->hosts[run->joined_count + AGENTS_JOINING], 0, 0);
    if (++run->joined_count < run->host_count)
        return;
    report(run);
    memset(run->since_joining, 0, sizeof run->since_joining);
    creator_start(run->creator);
}

static void on_settling(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    struct run *run = self;
    int64_t now_us = g_get_monotonic_time();
    if (run->fleet.inventories_owed && now_us < run->asked_us + PATIENCE_US) {
        run->cut_off_us = now_us;
    } else if (!count_unanswered(run) || now_us >= run->cut_off_us + PATIENCE_US) {
        report(run);
        return;
    }
    struct timeval delay = timeval_from_ms(LOOK_EVERY_MS);
    evtimer_add(run->settling, &delay);
}

static void on_input(evutil_socket_t input, short what G_GNUC_UNUSED, void *self)
{
    struct run *run = self;
    char command;
    if (read(input, &command, 1) != 1) {
        event_base_loopbreak(run->fleet.target->base);
        return;
    }
    if (command == '.') {
        run->asked_us = run->cut_off_us = g_get_monotonic_time();
        event_active(run->settling, EV_TIMEOUT, 0);
        return;
    }
    report(run);
    if (command == '0')
        memset(run->since_joining, 0, sizeof run->since_joining);
    for (int i = 0; command == 'i' && i < run->options->inventories; i++)
        host_find_copies(run->hosts[i], run->options->copies);
    for (int i = 0; command == '!' && i < run->host_count; i++)
        host_rush(run->hosts[i]);
}

static void add_host(struct run *run, int i)
{
    const struct options *options = run->options;
    if (options->agents) {
        run->hosts[i] = host_new_agent(&run->fleet, options->first + i);
        if (i < AGENTS_JOINING)
            host_start(run->hosts[i], 0, 0);
        return;
    }
    /* Pollers are spread among the rest, so that their polls do not all end together. */
    bool polls = (int64_t)i * options->polls % options->hosts < options->polls;
    run->hosts[i] = host_new(&run->fleet, i, polls);
    host_start(run->hosts[i], i / STARTS_PER_MS,
               (int64_t)i * options->polls / options->hosts * MS_PER_POLL);
}

void fleet_run(const struct target *target, const struct options *options)
{
    g_autofree struct host **hosts = g_new(struct host *, options->hosts);
    int each = MAX(options->connections / 2, 1);
    struct run run = {
        .fleet = { target,
                   { pool_new(target, each), pool_new(target, each) },
                   ASSUMED_INTERVAL_MS,
                   .offers = options->lines,
                   .joined = on_joined },
        .hosts = hosts,
        .host_count = options->hosts,
        .options = options,
        .reported_us = g_get_monotonic_time(),
    };
    run.creator = creator_new(&run.fleet, options->creates);
    run.settling = evtimer_new(target->base, on_settling, &run);
    for (int i = 0; i < options->hosts; i++)
        add_host(&run, i);
    struct event *input =
        event_new(target->base, STDIN_FILENO, EV_READ | EV_PERSIST, on_input, &run);
    if (event_add(input, NULL) < 0)
        g_printerr("load: a fleet's standard input must be a pipe or a terminal\n");
    else
        event_base_dispatch(target->base);

    event_free(input);
    event_free(run.settling);
    creator_free(run.creator);
    pool_free(run.fleet.pools[CALL_RENEW]);
    pool_free(run.fleet.pools[CALL_HEARTBEAT]);
    for (int i = 0; i < options->hosts; i++)
        host_free(hosts[i]);
    for (int kind = 0; kind < CALL_KINDS; kind++)
        json_decref(run.fleet.tallies[kind].errors);
}
