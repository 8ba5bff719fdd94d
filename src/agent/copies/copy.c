#include "agent/copies/copy.h"

#include "agent/copies/ending.h"
#include "agent/copies/kept_request.h"
#include "agent/copies/shims.h"
#include "agent/drivers/spec_writer.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/json.h"
#include "base/log.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* An ended copy is kept for its log. */
enum { KEPT_MS = 60 * 60 * 1000, KEPT_MAX = 1000 };

/* For a shim to go, once the time of its kept files is up. */
enum { DROP_PATIENCE_MS = 2000 };

enum { DETAIL_MAX_BYTES = 400, SEARCH_SPACING_MS = 500, RESTART_SPACING_MS = 500 };

static char *path_within(const struct copy *copy, const char *name)
{
    return g_build_filename(copy->directory, name, NULL);
}

void copy_add_use(const struct copy *copy, int times, struct resource_totals *totals)
{
    totals->millicpu += times * llround(copy->cpu * 1000);
    totals->memory_mb += times * copy->memory_mb;
    totals->disk_mb += times * copy->disk_mb;
    totals->net_slots += times;
}

void copy_unsettle(struct copy *copy)
{
    if (copy->settled == SETTLED_RUNNING)
        copy_add_use(copy, -1, &copy->copies->settled_use);
    if (copy->settled)
        g_queue_push_tail_link(&copy->copies->unsettled, &copy->unsettled_link);
    copy->settled = UNSETTLED;
}

void copy_try_to_settle(struct copy *copy)
{
    const struct copy_facts *facts = &copy->facts;
    if (copy->report || facts->row != copy->listed_as || plan_step(facts) != STEP_NOTHING)
        return;
    if (facts->phase == COPY_RUNNING && facts->row == ROW_RUNNING && !copy->endpoints) {
        copy->settled = SETTLED_RUNNING;
        copy_add_use(copy, 1, &copy->copies->settled_use);
    } else if (facts->phase == COPY_ENDED && facts->row == ROW_UNLISTED && !copy->kept_until_ms &&
               !copy->wants_trial) {
        copy->settled = SETTLED_ENDED;
    }
    if (copy->settled)
        g_queue_unlink(&copy->copies->unsettled, &copy->unsettled_link);
}

static void note_change(struct copy *copy)
{
    copy_unsettle(copy);
    event_active(copy->copies->changed, 0, 0);
}

static void unwatch(struct copy *copy)
{
    if (!copy->watcher)
        return;
    int fd = event_get_fd(copy->watcher);
    g_clear_pointer(&copy->watcher, event_free);
    close(fd);
}

static void dismiss_unstarted(struct copy *copy)
{
    copy->dismissed |= copy->start_fd >= 0;
    close_fd(&copy->start_fd);
}

static void discard_sandbox(const struct copy *copy)
{
    g_autofree char *workdir = path_within(copy, "work");
    cgroup_remove(&copy->copies->driver->cgroups, copy->name);
    state_discard(copy->copies->state, workdir);
}

static void keep_sandbox(struct copy *copy, int64_t until_ms)
{
    g_autofree char *workdir = path_within(copy, "work");
    copy->kept_until_ms = until_ms;
    if (!copy->disk_mb)
        copy->weighing = weighing_start(workdir);
}

static void release_sandbox(struct copy *copy)
{
    unwatch(copy);
    discard_sandbox(copy);
    copy->kept_until_ms = 0;
    g_clear_pointer(&copy->weighing, weighing_free);
    note_change(copy);
}

static void set_phase(struct copy *copy, enum copy_phase phase)
{
    copy->facts.phase = phase;
    copy->idle_since_ms = monotonic_ms();
    note_change(copy);
}

/* Takes ownership of the detail. */
static void end_copy(struct copy *copy, struct shim_report ending, char *detail)
{
    const struct cgroups *cgroups = &copy->copies->driver->cgroups;
    copy->ending = ending;
    copy->detail = detail;
    copy->facts.ran = ending.ran;
    copy->facts.ended_well = ending_is_clean(&ending);
    bool killed =
        ending.cause == CAUSE_EXITED ? ending.exit_code == 128 + SIGKILL : !copy->facts.ended_well;
    bool out_of_memory = killed && cgroup_ran_out_of_memory(cgroups, copy->name);
    if (out_of_memory) {
        g_free(copy->detail);
        copy->detail = g_strdup("it ran out of memory");
    }
    copy->end_reason = ending_reason(&ending, out_of_memory);

    /* An earlier agent may have removed the cgroup, and with it the proof that it was too small. */
    if (copy->launched && !ending.ran) {
        bool too_small = out_of_memory || cgroup_reached_its_limit(cgroups, copy->name);
        copy->blame = ending_blame(&ending, copy->has_hooks, too_small);
    }
    copy->facts.awaits_trial = copy->blame == BLAME_TEMPLATE_OR_REQUEST;
    copy->wants_trial = copy->blame != BLAME_NOT_HOST;

    dismiss_unstarted(copy);
    kept_request_remove(copy->directory);
    g_clear_pointer(&copy->sandbox, json_decref);
    if (ending.kept_until_ms && copy->watcher)
        keep_sandbox(copy, ending.kept_until_ms);
    else
        release_sandbox(copy);
    set_phase(copy, COPY_ENDED);
}

static void end_as_reported(struct copy *copy, struct shim_report ending)
{
    if (copy->forced && (ending.cause == CAUSE_KILLED || ending.cause == CAUSE_SHIM_LOST))
        ending.cause = copy->forced;
    end_copy(copy, ending, ending_describe(&ending, copy->directory));
}

static void fail_to_start(struct copy *copy, const GError *error)
{
    copy->blame = error->domain == REQUEST_ERROR ? BLAME_NOT_HOST : BLAME_HOST;
    end_copy(copy, (struct shim_report){ SHIM_ENDED, CAUSE_START_FAILED },
             agent_excerpt(error->message, DETAIL_MAX_BYTES));
}

/* Watching the shim */

static void note_process(const char *name, struct shim_process process, void *copies)
{
    struct copy *copy = g_hash_table_lookup(((struct copies *)copies)->by_name, name);
    /* A hook looks like its shim for an instant, but is younger. */
    if (copy && !copy->sought && (!copy->process.pid || process.born_ms < copy->process.born_ms))
        copy->process = process;
}

/* A shim that has not yet spoken may not have taken its final form, and is looked for again. */
static void mark_sought(void *name, void *value, void *unused)
{
    (void)name, (void)unused;
    struct copy *copy = value;
    copy->sought = !copy->launched || copy->heard.phase;
}

static void forget_unsought(void *name, void *value, void *unused)
{
    (void)name, (void)unused;
    struct copy *copy = value;
    if (!copy->sought)
        copy->process = (struct shim_process){ 0 };
}

/* One search of /proc serves every copy that has been heard from. */
static bool signal_shim(struct copy *copy, int signal)
{
    struct copies *copies = copy->copies;
    if (!copy->sought && (copy->heard.phase || monotonic_ms() >= copies->next_search_ms)) {
        g_hash_table_foreach(copies->by_name, forget_unsought, NULL);
        shim_processes_find(copies->directory, note_process, copies);
        g_hash_table_foreach(copies->by_name, mark_sought, NULL);
        copies->next_search_ms = monotonic_ms() + SEARCH_SPACING_MS;
    }
    return shim_process_signal(copy->process, signal);
}

static void note_failing_stop(struct copy *copy)
{
    if (copy->facts.stop_failing)
        return;
    log_warn("a stop hook is failing, and will be tried until it succeeds", "copy", copy->name);
    copy->facts.stop_failing = true;
    note_change(copy);
}

/* A shim that records one try after another is not hung, and killing it would end the tries. */
static void take_recorded_tries(struct copy *copy, const struct shim_report *record)
{
    if (record->stop_failures <= copy->heard.stop_failures)
        return;
    copy->heard.stop_failures = record->stop_failures;
    copy->facts.ran = record->ran;
    copy->silent_looks = 1;
    note_failing_stop(copy);
}

/* For a copy on whose socket nothing listens. */
static void read_what_shim_left(struct copy *copy)
{
    struct shim_report report = { 0 };
    bool began = shims_read_record(copy->directory, &report) || copy->heard.phase;
    if (report.kept_until_ms) /* nothing can reach those files now */
        signal_shim(copy, SIGTERM);
    if (signal_shim(copy, 0)) {
        if (!copy->lost_socket)
            log_warn("a copy runs on, but its shim's socket has gone", "copy", copy->name);
        copy->lost_socket = true;
        copy->silent_looks = MAX(copy->silent_looks, 1);
        take_recorded_tries(copy, &report);
        return;
    }
    if (!began && copy->launched)
        end_as_reported(
            copy, (struct shim_report){ SHIM_ENDED, CAUSE_START_FAILED, .nothing_ran = true });
    else if (!began && !copy->lost_socket)
        set_phase(copy, COPY_PREPARED);
    else if (report.phase != SHIM_ENDED)
        end_as_reported(copy,
                        (struct shim_report){ SHIM_ENDED, CAUSE_SHIM_LOST, 0, copy->facts.ran });
    else
        end_as_reported(copy, report);
}

static bool send_order(struct copy *copy, struct shim_order order)
{
    return copy->watcher && shim_send(event_get_fd(copy->watcher), &order, sizeof order, NULL);
}

static void ask(struct copy *copy)
{
    if (copy->asked)
        return;
    copy->silent_looks = MAX(copy->silent_looks, 1);
    copy->ttl_asked_ms = copy->limits_sent.ttl_ms;
    copy->asked = send_order(copy, (struct shim_order){ ORDER_WATCH });
}

static void take_answer(struct copy *copy)
{
    if (copy->ttl_held_ms != copy->ttl_asked_ms)
        note_change(copy);
    copy->ttl_held_ms = copy->ttl_asked_ms;
    copy->silent_looks = 0;
    copy->asked = copy->newly_connected = false;
    if (copy->ttl_held_ms != copy->limits_sent.ttl_ms)
        ask(copy);
}

static void take_restarts(struct copy *copy, const struct shim_report *report)
{
    int turns = report->exits + report->restarts;
    bool due = report->restart_due && !report->cause;
    if (turns != copy->facts.turns || due != copy->facts.restart_due)
        note_change(copy);
    copy->facts.turns = turns;
    copy->facts.restart_due = due;
}

/* A shim tells of these changes unasked, so a report that has one is no answer. */
static bool is_news(const struct shim_report *report, const struct shim_report *before)
{
    return report->phase != before->phase || report->cause != before->cause ||
           report->exits != before->exits || report->restart_due != before->restart_due;
}

static void take_report(struct copy *copy, struct shim_report report)
{
    if (copy->facts.phase == COPY_ENDED)
        return;
    struct shim_report before = copy->heard;
    copy->heard = report;
    copy->facts.ran = report.ran;
    if (report.phase == SHIM_ENDED) {
        end_as_reported(copy, report);
        return;
    }
    take_restarts(copy, &report);
    if (copy->newly_connected || !is_news(&report, &before))
        take_answer(copy);
    if (report.stop_failures)
        note_failing_stop(copy);
    if (report.phase == before.phase)
        return;
    if (report.phase == SHIM_STARTING)
        set_phase(copy, COPY_STARTING);
    else
        set_phase(copy, report.phase == SHIM_PAUSED ? COPY_PAUSED : COPY_RUNNING);
}

static void watch(struct copy *copy);

static void on_shim_readable(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct copy *copy = context;
    copy_unsettle(copy);
    struct shim_report report;
    enum shim_receipt receipt = shim_receive(fd, &report, sizeof report, NULL);
    if (receipt == RECEIPT_MESSAGE)
        take_report(copy, report);
    if (receipt == RECEIPT_CLOSED && copy->kept_until_ms) {
        release_sandbox(copy);
    } else if (receipt == RECEIPT_CLOSED) {
        unwatch(copy);
        watch(copy);
    }
}

static void watch_on(struct copy *copy, int fd, struct shim_limits limits_sent)
{
    copy->watcher = event_new(copy->copies->base, fd, EV_READ | EV_PERSIST, on_shim_readable, copy);
    event_add(copy->watcher, NULL);
    copy->limits_sent = limits_sent;
    copy->ttl_asked_ms = limits_sent.ttl_ms;
    copy->silent_looks = 1;
    copy->asked = copy->newly_connected = true;
    copy->stop_sent = false;
}

static void watch(struct copy *copy)
{
    bool gone;
    int fd = shims_connect(copy->directory, &gone);
    if (gone)
        read_what_shim_left(copy);
    if (fd < 0)
        return;
    watch_on(copy, fd, (struct shim_limits){ 0 });
    send_order(copy, (struct shim_order){ ORDER_WATCH });
}

/* Ending by force */

/* A shim of an earlier release does not say, and neither does one that is silent. */
int64_t copy_started_ms(const struct copy *copy)
{
    return copy->heard.started_ms ? copy->heard.started_ms : copy->process.born_ms;
}

static int64_t end_of_life_ms(const struct copy *copy)
{
    int64_t started_ms = copy_started_ms(copy);
    bool is_known = started_ms && copy->ttl_ms && copy->ttl_ms < SHIM_NEVER - started_ms;
    return is_known ? started_ms + copy->ttl_ms : SHIM_NEVER;
}

static void kill_shim(struct copy *copy)
{
    bool expired = boottime_ms() >= end_of_life_ms(copy);
    if (!signal_shim(copy, SIGKILL))
        return;
    copy->forced = copy->stop_wanted ? CAUSE_STOPPED : expired ? CAUSE_TTL : CAUSE_FREEZE_FAILED;
    log_warn("killed a silent shim, and its copy with it", "copy", copy->name);
}

/* This needs no lease: it only does what the shim had been told to do. */
static void look_at_shim(struct copy *copy)
{
    /* The next look would come too late for a deadline. */
    int64_t deadline_ms =
        copy->replace ? copy->limits_sent.deadline_ms - LOOK_EVERY_MS : SHIM_NEVER;
    struct shim_facts facts = {
        .due_ms = copy->stop_wanted ? 0 : MIN(deadline_ms, end_of_life_ms(copy)),
        .silent_looks = copy->silent_looks,
        .has_hooks = copy->has_hooks,
    };
    enum remedy remedy = plan_remedy(&facts, boottime_ms());
    copy->silent_looks += copy->silent_looks > 0;
    if (remedy != REMEDY_NONE)
        ask(copy); /* also if the last question could not be sent */
    if (remedy == REMEDY_WAKE)
        signal_shim(copy, SIGCONT);
    else if (remedy == REMEDY_KILL)
        kill_shim(copy);
}

static void look_at_kept_files(struct copy *copy)
{
    if (boottime_ms() < copy->kept_until_ms + DROP_PATIENCE_MS)
        return;
    if (signal_shim(copy, SIGKILL))
        log_warn("killed a silent shim, to remove the files that it kept", "copy", copy->name);
    else
        release_sandbox(copy);
}

/* Acting */

static bool write_claim_file(const struct copy *copy, GError **error)
{
    g_autofree char *path = path_within(copy, "claim");
    json_t *contents = json_pack(
        "{sf sI sI sb sb sb ss}", "cpu", copy->cpu, "memory_mb", (json_int_t)copy->memory_mb,
        "disk_mb", (json_int_t)copy->disk_mb, "freezes_by_command", copy->freezes_by_hook,
        "has_hooks", copy->has_hooks, "replace", copy->replace, "template", copy->template_name);
    if (copy->endpoints)
        json_object_set(contents, "endpoints", copy->endpoints);
    bool written = g_mkdir_with_parents(copy->directory, S_IRWXU) == 0 &&
                   json_dump_file(contents, path, JSON_COMPACT) == 0;
    if (!written)
        agent_fail(error, "cannot write %s: %s", path, g_strerror(errno));
    json_decref(contents);
    return written;
}

static double number_in_spec(const struct copy *copy, const char *prefix)
{
    g_autofree char *text = shim_process_read_spec(copy->process, prefix);
    return text ? g_ascii_strtod(text, NULL) : 0;
}

static bool spec_has(const struct copy *copy, const char *prefix)
{
    g_autofree char *text = shim_process_read_spec(copy->process, prefix);
    return text != NULL;
}

static void read_claim_file(struct copy *copy)
{
    g_autofree char *path = path_within(copy, "claim");
    json_auto_t *contents = json_load_file(path, 0, NULL);
    copy->cpu = field_number(contents, "cpu");
    copy->memory_mb = field_integer(contents, "memory_mb");
    copy->disk_mb = field_integer(contents, "disk_mb");
    copy->freezes_by_hook = field_flag(contents, "freezes_by_command");
    copy->has_hooks = field_flag(contents, "has_hooks");
    copy->replace = field_flag(contents, "replace");
    copy->template_name = g_strdup(field_text(contents, "template"));
    copy->endpoints = json_incref(json_object_get(contents, "endpoints"));

    /* The file is damaged, or is an earlier release's. The shim still has its spec. */
    if (copy->process.pid && !json_object_get(contents, "has_hooks")) {
        copy->cpu = number_in_spec(copy, "env=TENURE_CPU=");
        copy->memory_mb = (int64_t)number_in_spec(copy, "env=TENURE_MEMORY_MB=");
        copy->disk_mb = (int64_t)number_in_spec(copy, "disk_mb=");
        copy->freezes_by_hook = spec_has(copy, "freeze=");
        copy->has_hooks = spec_has(copy, "exec=");
    }
}

static void note_template(struct copy *copy)
{
    const char *name = field_text(copy->sandbox, "template");
    g_free(copy->template_name);
    copy->template_name = g_strdup(name ? name : "base");
}

static bool spawn_shim(struct copy *copy, const struct sandbox_template *template, GError **error)
{
    const struct driver *driver = copy->copies->driver;
    if (!template)
        return agent_fail(error, "this host no longer has its template");
    if (copy->replace && !driver->can_freeze)
        return agent_fail(error, "this host cannot freeze a sandbox with on_host_loss=replace");

    note_template(copy);
    g_autofree char *workdir = path_within(copy, "work");
    struct spec_inputs inputs = { driver, template, copy->sandbox, copy->name, workdir };
    g_autoptr(GString) spec = spec_prepare(&inputs, error);
    if (spec)
        copy->start_fd = shims_spawn(driver->shim, copy->directory, spec, error);
    return copy->start_fd >= 0;
}

void copy_prepare(struct copy *copy, const struct sandbox_template *template)
{
    g_autoptr(GError) error = NULL;
    copy->cpu = field_number(copy->sandbox, "cpu");
    copy->memory_mb = field_integer(copy->sandbox, "memory_mb");
    copy->disk_mb = field_integer(copy->sandbox, "disk_mb");
    copy->freezes_by_hook = template && template->freeze;
    copy->has_hooks = template && template->start;
    note_template(copy);
    if (!write_claim_file(copy, &error) || !spawn_shim(copy, template, &error)) {
        fail_to_start(copy, error);
        return;
    }
    kept_request_write(copy->directory, copy->sandbox);
    set_phase(copy, COPY_PREPARED);
}

void copy_refuse(struct copy *copy, const GError *error)
{
    note_template(copy);
    fail_to_start(copy, error);
}

void copy_start(struct copy *copy, const struct sandbox_template *template,
                struct shim_limits limits)
{
    /* The row remembers a start of which this host has lost the record. */
    if (field_text(copy->sandbox, "started_at")) {
        end_as_reported(copy, (struct shim_report){ SHIM_ENDED, CAUSE_SHIM_LOST });
        return;
    }
    g_autoptr(GError) error = NULL;
    if (copy->start_fd < 0 && !spawn_shim(copy, template, &error)) {
        fail_to_start(copy, error);
        return;
    }
    struct shim_order order = { ORDER_START, limits };
    shim_send(copy->start_fd, &order, sizeof order, NULL); /* watching finds a shim that has died */
    watch_on(copy, copy->start_fd, limits);
    copy->start_fd = -1;
    g_clear_pointer(&copy->sandbox, json_decref);
    copy->launched = true;
    copy->sought = false;
    set_phase(copy, COPY_STARTING);
}

void copy_set_limits(struct copy *copy, struct shim_limits limits)
{
    if (copy->kept_until_ms || memcmp(&limits, &copy->limits_sent, sizeof limits) == 0 ||
        !send_order(copy, (struct shim_order){ ORDER_LIMITS, limits }))
        return;
    copy->limits_sent = limits;
    if (limits.ttl_ms != copy->ttl_held_ms)
        ask(copy);
}

void copy_restart(struct copy *copy, int64_t not_after_ms)
{
    if (monotonic_ms() < copy->next_restart_ms)
        return;
    copy->next_restart_ms = monotonic_ms() + RESTART_SPACING_MS;
    send_order(copy, (struct shim_order){ ORDER_RESTART, .not_after_ms = not_after_ms });
}

void copy_stop(struct copy *copy, enum stop_manner manner)
{
    if (manner == STOP_AT_ONCE && !copy->grace_denied) {
        copy->grace_denied = true;
        copy->stop_sent = false;
    }
    copy->stop_wanted = true;
    if (copy->facts.phase == COPY_PREPARED) {
        state_discard(copy->copies->state, copy->directory); /* so that no later agent starts it */
        end_as_reported(copy, (struct shim_report){ SHIM_ENDED, CAUSE_STOPPED });
    } else if (copy->watcher && !copy->stop_sent) {
        struct shim_order order = { ORDER_STOP, .with_grace = !copy->grace_denied };
        copy->stop_sent = send_order(copy, order);
    } else if (!copy->watcher && !copy->forced && signal_shim(copy, SIGTERM)) {
        copy->forced = CAUSE_STOPPED;
    }
}

bool copy_has_kept_files(const struct copy *copy)
{
    return copy->kept_until_ms > boottime_ms();
}

void copy_drop_files(struct copy *copy)
{
    if (!copy_has_kept_files(copy))
        return;
    log_info("removing kept files early", "copy", copy->name);
    copy->kept_until_ms = boottime_ms();
    send_order(copy, (struct shim_order){ ORDER_DROP });
}

bool copy_has_expired(const struct copy *copy)
{
    return copy->ending.cause == CAUSE_TTL || boottime_ms() >= end_of_life_ms(copy);
}

bool copy_has_its_lifetime(const struct copy *copy)
{
    if (copy->facts.phase == COPY_ENDED)
        return copy->ending.cause == CAUSE_TTL && boottime_ms() >= end_of_life_ms(copy);
    if (!plan_is_live(copy->facts.phase))
        return true;
    return copy->ttl_held_ms == copy->ttl_ms && copy->ttl_asked_ms == copy->ttl_ms &&
           copy->limits_sent.ttl_ms == copy->ttl_ms && !copy->heard.cause;
}

/* The table */

static void free_copy(void *data)
{
    struct copy *copy = data;
    copy_unsettle(copy);
    g_queue_unlink(&copy->copies->unsettled, &copy->unsettled_link);
    unwatch(copy);
    close_fd(&copy->start_fd);
    g_clear_pointer(&copy->weighing, weighing_free);
    json_decref(copy->sandbox);
    json_decref(copy->endpoints);
    g_free(copy->name);
    g_free(copy->id);
    g_free(copy->directory);
    g_free(copy->detail);
    g_free(copy->template_name);
    g_free(copy);
}

static char *name_of(const char *id, int64_t fencing_token)
{
    return g_strdup_printf("%s@%lld", id, (long long)fencing_token);
}

struct copy *copies_find(const struct copies *copies, const char *id, int64_t fencing_token)
{
    g_autofree char *name = name_of(id ? id : "", fencing_token);
    return g_hash_table_lookup(copies->by_name, name);
}

static gboolean is_stuck_start(void *name, void *value, void *template_name)
{
    (void)name;
    const struct copy *copy = value;
    return copy->facts.stop_failing && !copy->facts.ran && plan_is_live(copy->facts.phase) &&
           g_strcmp0(copy->template_name, template_name) == 0;
}

const struct copy *copies_find_stuck_start(const struct copies *copies, const char *template_name)
{
    return g_hash_table_find(copies->by_name, is_stuck_start, (char *)template_name);
}

struct copy *copies_get(struct copies *copies, const char *id, int64_t fencing_token)
{
    struct copy *copy = copies_find(copies, id, fencing_token);
    if (copy)
        return copy;
    copy = g_new(struct copy, 1);
    *copy = (struct copy){ copies,        name_of(id, fencing_token),  g_strdup(id),
                           fencing_token, .unsettled_link.data = copy, .start_fd = -1 };
    g_queue_push_tail_link(&copies->unsettled, &copy->unsettled_link);
    copy->directory = g_build_filename(copies->directory, copy->name, NULL);
    copy->idle_since_ms = monotonic_ms();
    g_hash_table_insert(copies->by_name, copy->name, copy);
    return copy;
}

static struct copy *get_by_name(struct copies *copies, const char *name)
{
    gint64 fencing_token;
    g_auto(GStrv) halves = g_strsplit(name, "@", 2);
    if (is_id(halves[0]) && halves[1] &&
        g_ascii_string_to_signed(halves[1], 10, 1, G_MAXINT64, &fencing_token, NULL))
        return copies_get(copies, halves[0], fencing_token);
    log_warn("ignoring a stray file among the copies", "name", name);
    return NULL;
}

static void add_process(const char *name, struct shim_process process, void *copies)
{
    if (get_by_name(copies, name))
        note_process(name, process, copies);
}

static void reattach(void *name, void *value, void *unused)
{
    (void)name, (void)unused;
    struct copy *copy = value;
    read_claim_file(copy);
    copy->sought = true;
    copy->facts.phase = COPY_UNHEARD;
    copy->facts.needs_new_claim = true;
    watch(copy);
}

void copies_open(struct copies *copies)
{
    copies->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_copy);
    g_queue_init(&copies->unsettled);
    g_autoptr(GDir) listing = g_dir_open(copies->directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        get_by_name(copies, name);
    shim_processes_find(copies->directory, add_process, copies);
    g_hash_table_foreach(copies->by_name, reattach, NULL);
}

void copies_unsettle(struct copies *copies)
{
    GHashTableIter all;
    void *copy;
    g_hash_table_iter_init(&all, copies->by_name);
    while (g_hash_table_iter_next(&all, NULL, &copy))
        copy_unsettle(copy);
}

void copies_forget(struct copy *copy)
{
    cgroup_remove(&copy->copies->driver->cgroups, copy->name);
    state_discard(copy->copies->state, copy->directory);
    g_hash_table_remove(copy->copies->by_name, copy->name);
}

void copies_close(struct copies *copies)
{
    g_hash_table_unref(copies->by_name);
}

static int newest_first(const void *left, const void *right)
{
    int64_t left_ms = (*(struct copy *const *)left)->idle_since_ms;
    int64_t right_ms = (*(struct copy *const *)right)->idle_since_ms;
    return (left_ms < right_ms) - (left_ms > right_ms);
}

void copies_tidy(struct copies *copies, bool list_is_current)
{
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    g_autoptr(GList) all = g_hash_table_get_values(copies->by_name);
    for (GList *node = all; node; node = node->next) {
        struct copy *copy = node->data;
        bool live = plan_is_live(copy->facts.phase);
        if (live && !copy->watcher)
            watch(copy);
        if (plan_is_live(copy->facts.phase))
            look_at_shim(copy);
        if (copy->kept_until_ms) {
            look_at_kept_files(copy);
        } else if (!live && list_is_current && copy->facts.row == ROW_UNLISTED && !copy->report) {
            /* A shim that was dismissed in an earlier pass has gone by now. */
            if (copy->dismissed && copy->start_fd < 0)
                discard_sandbox(copy);
            copy->dismissed = false;
            dismiss_unstarted(copy); /* its claim was lost */
            g_ptr_array_add(idle, copy);
        }
    }

    g_ptr_array_sort(idle, newest_first);
    for (guint i = 0; i < idle->len; i++) {
        struct copy *copy = idle->pdata[i];
        if (i >= KEPT_MAX || monotonic_ms() >= copy->idle_since_ms + KEPT_MS)
            copies_forget(copy);
    }
}
