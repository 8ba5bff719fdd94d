#include "agent/work/reconcile.h"

#include "base/clock.h"
#include "base/log.h"

#include <string.h>

enum { REPORTS_MAX = 32 };

/* The steps that write a status, and the row as it is once that has applied. */
static const struct status_write {
    const char *status;
    enum row_status row;
} writes[] = {
    [STEP_CLAIM] = { "starting", ROW_STARTING },
    [STEP_REPORT_RUNNING] = { "running", ROW_RUNNING },
    [STEP_REPORT_PAUSED] = { "paused", ROW_PAUSED },
    [STEP_REPORT_DELETED] = { "deleted", ROW_UNLISTED },
    [STEP_REPORT_FAILED] = { "failed", ROW_UNLISTED },
    [STEP_REPORT_STOP_FAILING] = { "stopping", ROW_STOPPING },
};

/* A failing stop is told by repeating the row's status, whichever that is. */
static const struct status_write *write_of(enum step step, enum row_status row)
{
    for (size_t i = 0; step == STEP_REPORT_STOP_FAILING && i < G_N_ELEMENTS(writes); i++) {
        if (writes[i].row == row)
            return &writes[i];
    }
    return &writes[step];
}

/* A copy has one at a time, so that its statuses land in order. */
struct status_report {
    struct reconciler *reconciler;
    struct copy *copy;
    const struct status_write *write;
    enum row_status row_before;
    bool tells_of_stop;
    int turns;
    enum serving serving;
    struct tenure_call *call;
};

static void take_success(struct copy *copy, const struct status_report *report)
{
    const struct status_write *write = report->write;
    copy->facts.run_reported |= write->row == ROW_RUNNING;
    copy->facts.needs_new_claim &= write->row != ROW_STARTING;
    copy->facts.turns_told = report->turns;
    if (report->serving && copy->facts.row_serving)
        copy->facts.row_serving = report->serving;
    copy->facts.stop_told_as = report->tells_of_stop ? write->row : ROW_UNLISTED;
    /* A list that came meanwhile may be the later news, such as a stop. */
    if (copy->facts.row == report->row_before)
        copy->facts.row = write->row;
    if (write->row != ROW_STARTING)
        log_info("reported", "sandbox", copy->id, "fencing_token", LOG_INT(copy->fencing_token),
                 "status", write->status, "detail",
                 write->row == ROW_UNLISTED ? copy->detail : NULL);
}

static void on_reported(void *context, const struct tenure_reply *reply)
{
    g_autofree struct status_report *report = context;
    struct reconciler *reconciler = report->reconciler;
    struct copy *copy = report->copy;
    copy->report = NULL;
    g_queue_remove(&reconciler->reports, report);
    event_active(reconciler->list->changed, 0, 0);

    if (reply_applied(reply)) {
        take_success(copy, report);
        return;
    }
    log_info("a status did not apply", "sandbox", copy->id, "status", report->write->status,
             "reason", reply_reason(reply));
    if (copy->facts.row == report->row_before)
        copy->retry_at_ms = monotonic_ms() + link_retry_ms(reconciler->list->link);
}

static void add_ending(json_t *body, const struct copy *copy)
{
    const char *detail = copy->detail;
    if (copy->facts.phase != COPY_ENDED)
        detail = "this host has no copy of it";
    if (copy->ending.cause == CAUSE_EXITED)
        json_object_set_new(body, "exit_code", json_integer(copy->ending.exit_code));
    if (copy_has_kept_files(copy))
        json_object_set_new(body, "files_kept_ms",
                            json_integer(MAX(copy->kept_until_ms - boottime_ms(), 1)));
    /* A row that is stopping already has a reason, from whoever asked for the stop: keep that.
     * But a drain must not start again what has had its time. */
    if (copy->facts.row == ROW_STOPPING) {
        if (copy_has_expired(copy))
            json_object_set_new(body, "end_reason", json_string("ttl"));
        return;
    }
    const char *reason = copy->facts.phase == COPY_ENDED ? copy->end_reason : "host_lost";
    if (detail)
        json_object_set_new(body, "detail", json_string(detail));
    if (reason)
        json_object_set_new(body, "end_reason", json_string(reason));
    if (copy->blame == BLAME_HOST)
        json_object_set_new(body, "fault", json_string("host"));
}

static void add_restarts(json_t *body, const struct shim_report *heard)
{
    if (!heard->exits)
        return;
    json_object_update_new(
        body, json_pack("{si si si ss}", "exits", heard->exits, "restarts", heard->restarts,
                        "last_exit_code", heard->last_exit_code, "last_exit_reason",
                        heard->last_exit_out_of_memory ? "out_of_memory" : "exited"));
}

static void add_particulars(json_t *body, const struct copy *copy, enum row_status row)
{
    add_restarts(body, &copy->heard);
    if (row == ROW_UNLISTED) {
        add_ending(body, copy);
        return;
    }
    if (copy->endpoints)
        json_object_set(body, "endpoints", copy->endpoints);
    if (copy->facts.serving)
        json_object_set_new(body, "accepting", json_boolean(copy->facts.serving == SERVING_YES));
    if (copy->facts.stop_failing) {
        g_autofree char *detail = ending_describe_failing_stop(copy->directory);
        json_object_set_new(body, "detail", json_string(detail));
    }
    if ((row == ROW_RUNNING || row == ROW_PAUSED) && copy->heard.started_ms) {
        json_object_set_new(body, "running_ms",
                            json_integer(boottime_ms() - copy->heard.started_ms));
    }
}

static void send_status(struct reconciler *reconciler, struct copy *copy,
                        const struct status_write *write, int64_t generation)
{
    json_t *body =
        json_pack("{ss sI sI}", "status", write->status, "lease_gen", (json_int_t)generation,
                  "fencing_token", (json_int_t)copy->fencing_token);
    add_particulars(body, copy, write->row);

    g_autofree char *route = g_strdup_printf("sandboxes/%s/status", copy->id);
    struct status_report *report = g_new(struct status_report, 1);
    *report = (struct status_report){ reconciler,
                                      copy,
                                      write,
                                      copy->facts.row,
                                      copy->facts.stop_failing,
                                      copy->facts.turns,
                                      copy->facts.serving };
    report->call = link_post(reconciler->list->link, route, body, 0, on_reported, report);
    copy->report = report;
    g_queue_push_tail(&reconciler->reports, report);
}

static bool may_report(struct reconciler *reconciler, const struct copy *copy)
{
    if (monotonic_ms() < copy->retry_at_ms) {
        if (!evtimer_pending(reconciler->retry, NULL))
            timer_start(reconciler->retry, copy->retry_at_ms - monotonic_ms());
        return false;
    }
    return !copy->report && reconciler->reports.length < REPORTS_MAX;
}

static struct shim_limits limits_of(const struct copy *copy, const struct tenure_lease *lease)
{
    struct renewal_times renewal = { lease->sent_ms, lease->ttl_ms, lease->interval_ms };
    int64_t freeze_ms = copy->freezes_by_hook ? SHIM_FREEZE_MS : 0;
    return (struct shim_limits){
        copy->replace ? plan_deadline_ms(&renewal, copy->grace_ms, freeze_ms) : SHIM_NEVER,
        copy->ttl_ms,
    };
}

static const struct sandbox_template *template_of(const struct reconciler *reconciler,
                                                  const struct copy *copy)
{
    const char *name = field_text(copy->sandbox, "template");
    return g_hash_table_lookup(reconciler->templates, name ? name : "base");
}

static void prepare(struct reconciler *reconciler, struct copy *copy)
{
    g_autoptr(GError) error = NULL;
    if (publishing_assign(reconciler->publishing, copy, &error))
        copy_prepare(copy, template_of(reconciler, copy));
    else
        copy_refuse(copy, error);
}

/* A stopping copy is unlisted at once, but a balancer that polls goes on sending it requests. So
 * its stop is put off for a while, unless it is frozen, or may be: that one is not to be thawed. */
static bool serves_on(struct reconciler *reconciler, struct copy *copy)
{
    int64_t now_ms = boottime_ms();
    if (copy->facts.row != ROW_STOPPING || copy->stop_wanted || copy->facts.phase != COPY_RUNNING ||
        copy->facts.serving != SERVING_YES || now_ms >= copy->limits_sent.deadline_ms)
        return false;
    if (!copy->serves_until_ms)
        copy->serves_until_ms = now_ms + copy->copies->driver->options->unlist_delay_ms;
    if (now_ms >= copy->serves_until_ms)
        return false;
    if (!evtimer_pending(reconciler->retry, NULL))
        timer_start(reconciler->retry, MIN(copy->serves_until_ms - now_ms, LOOK_EVERY_MS));
    return true;
}

static void take_step(struct reconciler *reconciler, struct copy *copy,
                      const struct tenure_lease *lease, struct shim_limits limits)
{
    bool is_stop_put_off = serves_on(reconciler, copy);
    if (is_stop_put_off || plan_may_move_deadline(copy->facts.row, copy->stop_sent))
        copy_set_limits(copy, limits);
    if (is_stop_put_off)
        return;

    enum step step = plan_step(&copy->facts);
    if (step == STEP_START) {
        copy_start(copy, template_of(reconciler, copy), limits);
    } else if (step == STEP_RESTART) {
        copy_restart(copy, lease->sent_ms + lease->ttl_ms * 98 / 100);
    } else if (step == STEP_STOP) {
        copy_stop(copy, STOP_WITH_GRACE);
    } else if (writes[step].status && may_report(reconciler, copy)) {
        if (step == STEP_CLAIM && copy->facts.phase == COPY_ABSENT)
            prepare(reconciler, copy);
        send_status(reconciler, copy, write_of(step, copy->facts.row), lease->generation);
    }
}

/* A list names a copy among its sandboxes until the end is recorded, and from that same moment
 * among its kept files. In neither, it has been moved or given up, or a client has freed them. */
static bool has_unwanted_files(const struct copy *copy)
{
    return copy->kept_until_ms && copy->listed_as == ROW_UNLISTED && !copy->listed_as_kept;
}

void reconcile(struct reconciler *reconciler)
{
    struct tenure_lease lease;
    for (GList *link = reconciler->list->copies->unsettled.head, *next; link; link = next) {
        struct copy *copy = link->data;
        next = link->next;
        if (has_unwanted_files(copy) && worklist_is_current(reconciler->list, &lease))
            copy_drop_files(copy);
        if (copy->facts.row == ROW_UNLISTED) {
            copy_try_to_settle(copy);
            continue;
        }
        if (!worklist_is_current(reconciler->list, &lease))
            return;
        struct shim_limits limits = limits_of(copy, &lease);
        take_step(reconciler, copy, &lease, limits);
        if (memcmp(&limits, &copy->limits_sent, sizeof limits) == 0)
            copy_try_to_settle(copy);
    }
}

static void on_retry(evutil_socket_t fd, short events, void *reconciler)
{
    (void)fd, (void)events;
    reconcile(reconciler);
}

void reconciler_open(struct reconciler *reconciler, struct worklist *list, GHashTable *templates,
                     struct publishing *publishing)
{
    *reconciler =
        (struct reconciler){ list, g_hash_table_ref(templates), publishing, G_QUEUE_INIT };
    reconciler->retry = evtimer_new(list->link->base, on_retry, reconciler);
}

void reconciler_close(struct reconciler *reconciler)
{
    for (struct status_report *report; (report = g_queue_pop_head(&reconciler->reports));) {
        tenure_call_cancel(report->call);
        g_free(report);
    }
    event_free(reconciler->retry);
    g_hash_table_unref(reconciler->templates);
}
