#include "agent/commands/errand.h"

#include "agent/copies/shims.h"
#include "base/clock.h"
#include "base/json.h"
#include "shim/ring.h"

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    OUTPUT_MAX_BYTES = 16 * 1024 * 1024,
    COMPLAINT_MAX_BYTES = 300,
    REPORT_WAIT_MS = 20000,
    EXIT_KILLED = 137,
};

/* Files move through a shell inside the sandbox. So a path, symbolic links and all, reaches just
 * what the sandbox itself can reach, under every driver and in a guest. */
#define FILE_PRELUDE "PATH=/usr/bin:/bin:$PATH; path=%s; "
#define GET_FILE                                                                       \
    FILE_PRELUDE                                                                       \
    "[ -e \"$path\" ] || exit 101; [ -f \"$path\" ] && [ -r \"$path\" ] || exit 102; " \
    "[ $(wc -c < \"$path\") -le %zu ] || exit 103; exec cat < \"$path\""
#define PUT_FILE                                                                     \
    FILE_PRELUDE "[ -f \"$path\" ] || [ ! -e \"$path\" ] || exit 102; "              \
                 "[ -d \"${path%%/*}/\" ] || mkdir -p \"${path%%/*}\" || exit 102; " \
                 "true > \"$path\" || exit 102; exec cat > \"$path\""

enum { FILE_MISSING = 101, FILE_UNUSABLE, FILE_TOO_LARGE };

struct errand_kind {
    const char *name;
    void (*start)(struct errand *errand, struct job_order *order, const struct copy *copy,
                  const json_t *claim);
    json_t *(*result)(const struct errand *errand);
    enum shim_order_kind order;
    enum shim_phase phase; /* that a pause or a resume leads to */
    enum row_status row;
};

static json_t *failure(const char *code, const char *error)
{
    return json_pack("{ss ss}", "code", code, "error", error);
}

/* Starting */

static void start_order(struct errand *errand, struct job_order *order, const struct copy *copy,
                        const json_t *claim)
{
    (void)claim;
    job_start(errand->job, copy->copies->base, order);
}

static void start_exec(struct errand *errand, struct job_order *order, const struct copy *copy,
                       const json_t *claim)
{
    order->line = field_text(claim, "cmd") ? field_text(claim, "cmd") : "";
    job_start(errand->job, copy->copies->base, order);
}

/* With a slash in it, and no dash in front. */
static char *quote_path(const json_t *claim)
{
    const char *path = field_text(claim, "path");
    g_autofree char *anchored = g_strconcat(path && *path == '/' ? "" : "./", path, NULL);
    return g_shell_quote(anchored);
}

static void start_get(struct errand *errand, struct job_order *order, const struct copy *copy,
                      const json_t *claim)
{
    g_autofree char *path = quote_path(claim);
    g_autofree char *line = g_strdup_printf(GET_FILE, path, order->max_output_bytes);
    order->line = line;
    job_start(errand->job, copy->copies->base, order);
}

static void start_put(struct errand *errand, struct job_order *order, const struct copy *copy,
                      const json_t *claim)
{
    const char *data = field_text(claim, "data");
    g_autofree guchar *bytes = g_base64_decode(data ? data : "", &errand->input_size);
    g_autofree char *path = quote_path(claim);
    g_autofree char *line = g_strdup_printf(PUT_FILE, path);
    order->line = line;
    order->input = bytes;
    order->input_size = errand->input_size;
    job_start(errand->job, copy->copies->base, order);
}

static void start_logs(struct errand *errand, struct job_order *order, const struct copy *copy,
                       const json_t *claim)
{
    (void)claim;
    g_autoptr(GString) log =
        shims_read_log(copy->directory, MIN(order->max_output_bytes, RING_KEPT_BYTES));
    evbuffer_add(errand->job->streams[0].bytes, log->str, log->len);
}

/* Results */

/* Why a shell did not get to exit, or NULL if it did. */
static json_t *interruption(const struct job *job)
{
    if (job->report.cause == CAUSE_EXITED)
        return NULL;
    if (job->timed_out)
        return failure("command_failed", "the sandbox did not finish in time");
    if (job->report.cause == CAUSE_BUSY)
        return failure("command_failed", "the sandbox or its host has no room for another process");
    if (job->report.cause == CAUSE_NOT_RUNNING)
        return failure("not_running", "the sandbox is not running");
    return failure("not_running", "the sandbox ended while the command ran");
}

static json_t *exec_result(const struct errand *errand)
{
    const struct job *job = errand->job;
    if (!job->timed_out && job->report.cause != CAUSE_EXITED)
        return interruption(job);
    return json_pack("{si sI sb sb}", "exit_code",
                     job->timed_out ? EXIT_KILLED : job->report.exit_code, "duration_ms",
                     (json_int_t)(monotonic_ms() - errand->started_ms), "timed_out", job->timed_out,
                     "truncated", job->truncated);
}

/* In the shell's own words, if it had any. */
static json_t *complaint(const struct job *job, const char *code, const char *otherwise)
{
    char bytes[COMPLAINT_MAX_BYTES];
    ev_ssize_t size = evbuffer_copyout(job->streams[1].bytes, bytes, sizeof bytes);
    g_autofree char *words = g_utf8_make_valid(bytes, MAX(size, 0));
    return failure(code, *g_strstrip(words) ? words : otherwise);
}

static json_t *file_result(const struct errand *errand)
{
    const struct job *job = errand->job;
    int exit_code = job->report.exit_code;
    if (job->report.cause != CAUSE_EXITED)
        return interruption(job);
    if (exit_code == FILE_MISSING)
        return failure("not_found", "the sandbox has no such file");
    if (exit_code == FILE_UNUSABLE)
        return complaint(job, "bad_path",
                         "the path is not a regular file that the sandbox may use");
    if (exit_code == FILE_TOO_LARGE || job->truncated)
        return failure("too_large", "the file is too large to transfer");
    if (exit_code != 0)
        return complaint(job, "command_failed", "the file could not be copied");
    size_t bytes = errand->input_size + job->streams[0].total;
    return json_pack("{si sI}", "exit_code", 0, "bytes", (json_int_t)bytes);
}

static json_t *logs_result(const struct errand *errand)
{
    (void)errand;
    return json_pack("{si}", "exit_code", 0);
}

static json_t *phase_result(const struct errand *errand)
{
    const struct job *job = errand->job;
    if (job->report.phase == (int32_t)errand->kind->phase)
        return json_pack("{si}", "exit_code", 0);
    if (job->report.phase == SHIM_RUNNING)
        return failure("command_failed", "the sandbox could not be frozen");
    if (job->report.phase == SHIM_PAUSED)
        return failure("command_failed",
                       "the sandbox stays paused: its thaw failed, or it is past its deadline");
    return job->report.phase ? failure("not_running", "the sandbox is not running")
                             : interruption(job);
}

static const struct errand_kind kinds[] = {
    { "exec", start_exec, exec_result, ORDER_EXEC },
    { "get_file", start_get, file_result, ORDER_EXEC },
    { "put_file", start_put, file_result, ORDER_EXEC },
    { "logs", start_logs, logs_result },
    { "pause", start_order, phase_result, ORDER_PAUSE, SHIM_PAUSED, ROW_PAUSED },
    { "resume", start_order, phase_result, ORDER_RESUME, SHIM_RUNNING, ROW_RUNNING },
};

bool errand_is_bulky(const char *kind)
{
    return g_strcmp0(kind, "put_file") == 0;
}

void errand_init(struct errand *errand, const char *kind)
{
    *errand = (struct errand){ .job = job_new() };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_strcmp0(kind, kinds[i].name) == 0)
            errand->kind = &kinds[i];
    }
}

void errand_clear(struct errand *errand)
{
    job_free(errand->job);
}

void errand_fail(struct errand *errand, const char *code, const char *error)
{
    job_end(errand->job);
    errand->code = code;
    errand->error = error;
}

void errand_start(struct errand *errand, const struct copy *copy, const json_t *claim,
                  struct event *changed)
{
    errand->started_ms = monotonic_ms();
    if (!errand->kind) {
        errand_fail(errand, "unsupported", "this host's agent is too old for that command");
    } else if (!copy && errand->kind->start == start_logs) {
        errand_fail(errand, "not_found", "the host no longer keeps this sandbox's log");
    } else if (!copy) {
        errand_fail(errand, "not_running", "the sandbox is not running");
    } else {
        int64_t max_bytes = field_integer(claim, "max_output_bytes");
        struct job_order order = {
            .kind = errand->kind->order,
            .directory = copy->directory,
            .timeout_ms = field_ms(claim, "timeout_seconds", DEFAULT_TIMEOUT_MS),
            .max_output_bytes = max_bytes > 0 ? (size_t)max_bytes : OUTPUT_MAX_BYTES,
            .changed = changed,
        };
        errand->kind->start(errand, &order, copy, claim);
    }
}

bool errand_is_done(const struct errand *errand, const struct copy *copy)
{
    if (!errand->job->over)
        return false;
    if (errand->error || !errand->kind->phase || !copy ||
        errand->job->report.phase != (int32_t)errand->kind->phase)
        return true;
    enum row_status row = copy->standing.row;
    return (row == errand->kind->row && !copy->report) || !plan_extends(row) ||
           monotonic_ms() > errand->started_ms + REPORT_WAIT_MS;
}

json_t *errand_result(const struct errand *errand)
{
    return errand->error ? failure(errand->code, errand->error) : errand->kind->result(errand);
}
