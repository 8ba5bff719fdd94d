#include "agent/copies/copy.h"

#include "agent/copies/ending.h"
#include "agent/copies/shims.h"
#include "agent/drivers/spec_writer.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/json.h"
#include "base/log.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* An ended copy is kept for its log. */
enum { KEPT_MS = 60 * 60 * 1000, KEPT_MAX = 1000 };

static char *path_within(const struct copy *copy, const char *name)
{
    return g_build_filename(copy->directory, name, NULL);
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

static void set_phase(struct copy *copy, enum copy_phase phase)
{
    copy->facts.phase = phase;
    copy->idle_since_ms = monotonic_ms();
    event_active(copy->copies->changed, 0, 0);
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
    if (killed && cgroup_ran_out_of_memory(cgroups, copy->name)) {
        g_free(copy->detail);
        copy->detail = g_strdup("it ran out of memory");
    }

    unwatch(copy);
    dismiss_unstarted(copy);
    g_clear_pointer(&copy->sandbox, json_decref);
    discard_sandbox(copy);
    set_phase(copy, COPY_ENDED);
}

static void end_as_reported(struct copy *copy, struct shim_report ending)
{
    end_copy(copy, ending, ending_describe(&ending, copy->directory));
}

static void fail_to_start(struct copy *copy, const GError *error)
{
    end_copy(copy, (struct shim_report){ SHIM_ENDED, CAUSE_START_FAILED },
             g_utf8_make_valid(error->message, (gssize)strnlen(error->message, 300)));
}

/* Watching the shim */

static void read_what_shim_left(struct copy *copy)
{
    struct shim_report report = { SHIM_ENDED, CAUSE_START_FAILED };
    if (!shims_read_record(copy->directory, &report) && !copy->launched) {
        set_phase(copy, COPY_PREPARED);
        return;
    }
    if (report.phase != SHIM_ENDED)
        report = (struct shim_report){ SHIM_ENDED, CAUSE_SHIM_LOST, 0, copy->facts.ran };
    end_as_reported(copy, report);
}

static void take_report(struct copy *copy, struct shim_report report)
{
    copy->facts.ran = report.ran;
    if (report.phase == SHIM_ENDED)
        end_as_reported(copy, report);
    else if (report.phase == SHIM_STARTING)
        set_phase(copy, COPY_STARTING);
    else
        set_phase(copy, report.phase == SHIM_PAUSED ? COPY_PAUSED : COPY_RUNNING);
}

static bool send_order(struct copy *copy, struct shim_order order)
{
    return copy->watcher && shim_send(event_get_fd(copy->watcher), &order, sizeof order, NULL);
}

static void watch(struct copy *copy);

static void on_shim_readable(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct copy *copy = context;
    struct shim_report report;
    enum shim_receipt receipt = shim_receive(fd, &report, sizeof report, NULL);
    if (receipt == RECEIPT_MESSAGE)
        take_report(copy, report);
    if (receipt == RECEIPT_CLOSED) {
        unwatch(copy);
        watch(copy);
    }
}

static void watch(struct copy *copy)
{
    bool gone;
    int fd = shims_connect(copy->directory, &gone);
    if (gone)
        read_what_shim_left(copy);
    if (fd < 0)
        return;
    copy->watcher = event_new(copy->copies->base, fd, EV_READ | EV_PERSIST, on_shim_readable, copy);
    event_add(copy->watcher, NULL);
    copy->limits_sent = (struct shim_limits){ 0 };
    copy->stop_sent = false;
    send_order(copy, (struct shim_order){ ORDER_WATCH });
}

/* Acting */

static bool write_claim_file(const struct copy *copy, GError **error)
{
    g_autofree char *path = path_within(copy, "claim");
    json_t *contents =
        json_pack("{sf sI sb}", "cpu", copy->cpu, "memory_mb", (json_int_t)copy->memory_mb,
                  "freezes_by_command", copy->freezes_by_hook);
    bool written = g_mkdir_with_parents(copy->directory, S_IRWXU) == 0 &&
                   json_dump_file(contents, path, JSON_COMPACT) == 0;
    if (!written)
        agent_fail(error, "cannot write %s: %s", path, g_strerror(errno));
    json_decref(contents);
    return written;
}

static void read_claim_file(struct copy *copy)
{
    g_autofree char *path = path_within(copy, "claim");
    json_t *contents = json_load_file(path, 0, NULL);
    copy->cpu = field_number(contents, "cpu");
    copy->memory_mb = field_integer(contents, "memory_mb");
    copy->freezes_by_hook = field_flag(contents, "freezes_by_command");
    json_decref(contents);
}

static bool spawn_shim(struct copy *copy, const struct sandbox_template *template, GError **error)
{
    const struct driver *driver = copy->copies->driver;
    if (!template)
        return agent_fail(error, "this host no longer has its template");
    if (copy->replace && !driver->can_freeze)
        return agent_fail(error, "this host cannot freeze a sandbox with on_host_loss=replace");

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
    copy->freezes_by_hook = template && template->freeze;
    if (write_claim_file(copy, &error) && spawn_shim(copy, template, &error))
        set_phase(copy, COPY_PREPARED);
    else
        fail_to_start(copy, error);
}

void copy_start(struct copy *copy, const struct sandbox_template *template,
                struct shim_limits limits)
{
    g_autoptr(GError) error = NULL;
    if (copy->start_fd < 0 && !spawn_shim(copy, template, &error)) {
        fail_to_start(copy, error);
        return;
    }
    struct shim_order order = { ORDER_START, limits };
    shim_send(copy->start_fd, &order, sizeof order, NULL); /* watching finds a shim that has died */
    close_fd(&copy->start_fd);
    g_clear_pointer(&copy->sandbox, json_decref);
    copy->launched = true;
    set_phase(copy, COPY_STARTING);
    watch(copy);
}

void copy_set_limits(struct copy *copy, struct shim_limits limits)
{
    if (memcmp(&limits, &copy->limits_sent, sizeof limits) != 0 &&
        send_order(copy, (struct shim_order){ ORDER_LIMITS, limits }))
        copy->limits_sent = limits;
}

void copy_stop(struct copy *copy)
{
    if (copy->facts.phase == COPY_PREPARED) {
        state_discard(copy->copies->state, copy->directory); /* so that no later agent starts it */
        end_as_reported(copy, (struct shim_report){ SHIM_ENDED, CAUSE_STOPPED });
    } else if (!copy->stop_sent) {
        copy->stop_sent = send_order(copy, (struct shim_order){ ORDER_STOP });
    }
}

/* The table */

static void free_copy(void *data)
{
    struct copy *copy = data;
    unwatch(copy);
    close_fd(&copy->start_fd);
    json_decref(copy->sandbox);
    g_free(copy->name);
    g_free(copy->id);
    g_free(copy->directory);
    g_free(copy->detail);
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

struct copy *copies_get(struct copies *copies, const char *id, int64_t fencing_token)
{
    struct copy *copy = copies_find(copies, id, fencing_token);
    if (copy)
        return copy;
    copy = g_new(struct copy, 1);
    *copy = (struct copy){ copies, name_of(id, fencing_token), g_strdup(id), fencing_token,
                           .start_fd = -1 };
    copy->directory = g_build_filename(copies->state->copies, copy->name, NULL);
    copy->idle_since_ms = monotonic_ms();
    g_hash_table_insert(copies->by_name, copy->name, copy);
    return copy;
}

static void reattach(struct copies *copies, const char *name)
{
    gint64 fencing_token;
    g_auto(GStrv) halves = g_strsplit(name, "@", 2);
    if (!is_id(halves[0]) || !halves[1] ||
        !g_ascii_string_to_signed(halves[1], 10, 1, G_MAXINT64, &fencing_token, NULL)) {
        log_warn("ignoring a stray file among the copies", "name", name);
        return;
    }
    struct copy *copy = copies_get(copies, halves[0], fencing_token);
    read_claim_file(copy);
    copy->facts.phase = COPY_UNHEARD;
    watch(copy);
}

void copies_open(struct copies *copies)
{
    copies->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_copy);
    g_autoptr(GDir) listing = g_dir_open(copies->state->copies, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        reattach(copies, name);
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
        if (!live && list_is_current && copy->facts.row == ROW_UNLISTED && !copy->report) {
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
        if (i < KEPT_MAX && monotonic_ms() < copy->idle_since_ms + KEPT_MS)
            continue;
        cgroup_remove(&copies->driver->cgroups, copy->name);
        state_discard(copies->state, copy->directory);
        g_hash_table_remove(copies->by_name, copy->name);
    }
}
