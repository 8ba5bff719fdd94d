#include "controller/placement/fleet_scanner.h"

#include "base/timer.h"

enum { SLICE_HOSTS = 2048, REST_MS = 2, SCANS_MAX = 256 };

struct fleet_scanner {
    const struct fleet *fleet;
    GQueue scans;
    struct event *turn;
    bool stopped;
};

/* True once the scan has seen every host. */
static bool scan_slice(const struct fleet *fleet, struct fleet_scan *scan)
{
    for (unsigned left = SLICE_HOSTS; left && scan->next_host < fleet->hosts->len; left--)
        scan->visit(scan->caller, fleet->hosts->pdata[scan->next_host++]);
    return scan->next_host >= fleet->hosts->len;
}

static void on_turn(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct fleet_scanner *scanner = argument;
    struct fleet_scan *scan = g_queue_pop_head(&scanner->scans);
    if (scan_slice(scanner->fleet, scan)) {
        scan->done(scan->caller, REFUSAL_NONE);
        g_free(scan);
    } else {
        g_queue_push_tail(&scanner->scans, scan);
    }
    if (scanner->scans.length)
        timer_start(scanner->turn, REST_MS);
}

void fleet_scanner_start(struct fleet_scanner *scanner, struct fleet_scan scan)
{
    if (scanner->stopped || scanner->scans.length >= SCANS_MAX) {
        scan.done(scan.caller, scanner->stopped ? REFUSAL_STOPPING : REFUSAL_OVERLOADED);
    } else if (scanner->fleet->hosts->len <= SLICE_HOSTS) {
        scan_slice(scanner->fleet, &scan);
        scan.done(scan.caller, REFUSAL_NONE);
    } else {
        g_queue_push_tail(&scanner->scans, g_memdup2(&scan, sizeof scan));
        if (!evtimer_pending(scanner->turn, NULL))
            timer_start(scanner->turn, 0);
    }
}

struct fleet_scanner *fleet_scanner_new(struct event_base *base, const struct fleet *fleet)
{
    struct fleet_scanner *scanner = g_new(struct fleet_scanner, 1);
    *scanner = (struct fleet_scanner){ fleet, G_QUEUE_INIT, evtimer_new(base, on_turn, scanner) };
    return scanner;
}

void fleet_scanner_stop(struct fleet_scanner *scanner)
{
    scanner->stopped = true;
    event_del(scanner->turn);
    for (struct fleet_scan *scan; (scan = g_queue_pop_head(&scanner->scans)); g_free(scan))
        scan->done(scan->caller, REFUSAL_STOPPING);
}

void fleet_scanner_free(struct fleet_scanner *scanner)
{
    event_free(scanner->turn);
    g_free(scanner);
}
