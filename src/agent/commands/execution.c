#include "agent/commands/execution.h"

#include "agent/copies/shims.h"
#include "base/clock.h"
#include "base/json.h"
#include "shim/ring.h"

enum {
    DEFAULT_TIMEOUT_MS = 60000,
    OUTPUT_MAX_BYTES = 16 * 1024 * 1024,
    COMPLAINT_MAX_BYTES = 300,
    REPORT_WAIT_MS = 20000,
    CONFIRM_WAIT_MS = 30000,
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

struct execution_kind {
    const char *name;
    void (*start)(struct execution *execution, struct shim_call_order *order,
                  const struct copy *copy, const json_t *params);
    json_t *(*result)(const struct execution *execution);
    enum shim_order_kind order;
    enum shim_phase phase; /* that a pause or a resume leads to */
    enum row_status row;
    enum stream_source source;
    bool reads_kept_files;
};

static json_t *failure(const char *code, const char *error)
{
    return json_pack("{ss ss}", "code", code, "error", error);
}

/* Starting */

static void start_order(struct execution *execution, struct shim_call_order *order,
                        const struct copy *copy, const json_t *params)
{
    (void)params;
    shim_call_start(execution->call, copy->copies->base, order);
}

static void start_exec(struct execution *execution, struct shim_call_order *order,
                       const struct copy *copy, const json_t *params)
{
    order->line = field_text(params, "cmd") ? field_text(params, "cmd") : "";
    shim_call_start(execution->call, copy->copies->base, order);
}

/* The path, quoted for the shell. A relative one gets "./" in front, so that it cannot be taken for
 * an option and always has a directory part. */
static char *quote_path(const json_t *params)
{
    const char *path = field_text(params, "path");
    g_autofree char *with_slash = g_strconcat(path && *path == '/' ? "" : "./", path, NULL);
    return g_shell_quote(with_slash);
}

static void start_get(struct execution *execution, struct shim_call_order *order,
                      const struct copy *copy, const json_t *params)
{
    g_autofree char *path = quote_path(params);
    g_autofree char *line = g_strdup_printf(GET_FILE, path, order->max_output_bytes);
    order->line = line;
    shim_call_start(execution->call, copy->copies->base, order);
}

static void start_put(struct execution *execution, struct shim_call_order *order,
                      const struct copy *copy, const json_t *params)
{
    const char *data = field_text(params, "data");
    g_autofree guchar *bytes = g_base64_decode(data ? data : "", &execution->input_size);
    g_autofree char *path = quote_path(params);
    g_autofree char *line = g_strdup_printf(PUT_FILE, path);
    order->line = line;
    order->input = bytes;
    order->input_size = execution->input_size;
    shim_call_start(execution->call, copy->copies->base, order);
}

static void start_logs(struct execution *execution, struct shim_call_order *order,
                       const struct copy *copy, const json_t *params)
{
    (void)params;
    g_autoptr(GString) log =
        shims_read_log(copy->directory, MIN(order->max_output_bytes, RING_KEPT_BYTES),
                       &execution->call->truncated);
    evbuffer_add(execution->call->streams[0].bytes, log->str, log->len);
}

/* Results */

/* Why a shell did not get to exit, or NULL if it did. */
static json_t *interruption(const struct shim_call *call)
{
    if (call->report.cause == CAUSE_EXITED)
        return NULL;
    if (call->timed_out)
        return failure("command_failed", "the sandbox did not finish in time");
    if (call->report.cause == CAUSE_BUSY)
        return failure("command_failed", "the sandbox or its host has no room for another process");
    if (call->report.cause == CAUSE_NOT_RUNNING)
        return failure("not_running", "the sandbox is not running");
    return failure("not_running", "the sandbox ended while the command ran");
}

static json_t *exec_result(const struct execution *execution)
{
    const struct shim_call *call = execution->call;
    if (!call->timed_out && call->report.cause != CAUSE_EXITED)
        return interruption(call);
    return json_pack("{si sI sb sb}", "exit_code",
                     call->timed_out ? EXIT_KILLED : call->report.exit_code, "duration_ms",
                     (json_int_t)(monotonic_ms() - execution->started_ms), "timed_out",
                     call->timed_out, "truncated", call->truncated);
}

/* In the shell's own words, if it had any. */
static json_t *complaint(const struct shim_call *call, const char *code, const char *otherwise)
{
    char bytes[COMPLAINT_MAX_BYTES];
    ev_ssize_t size = evbuffer_copyout(call->streams[1].bytes, bytes, sizeof bytes);
    g_autofree char *words = g_utf8_make_valid(bytes, MAX(size, 0));
    return failure(code, *g_strstrip(words) ? words : otherwise);
}

static json_t *file_result(const struct execution *execution)
{
    const struct shim_call *call = execution->call;
    int exit_code = call->report.exit_code;
    if (call->report.cause != CAUSE_EXITED)
        return interruption(call);
    if (exit_code == FILE_MISSING)
        return failure("not_found", "the sandbox has no such file");
    if (exit_code == FILE_UNUSABLE)
        return complaint(call, "bad_path",
                         "the path is not a regular file that the sandbox may use");
    if (exit_code == FILE_TOO_LARGE || call->truncated)
        return failure("too_large", "the file is too large to transfer");
    if (exit_code != 0)
        return complaint(call, "command_failed", "the file could not be copied");
    size_t bytes = execution->input_size + call->streams[0].total;
    return json_pack("{si sI}", "exit_code", 0, "bytes", (json_int_t)bytes);
}

static json_t *logs_result(const struct execution *execution)
{
    return json_pack("{si sb}", "exit_code", 0, "truncated", execution->call->truncated);
}

static json_t *empty_result(const struct execution *execution)
{
    (void)execution;
    return json_object();
}

static json_t *phase_result(const struct execution *execution)
{
    const struct shim_call *call = execution->call;
    if (call->report.phase == (int32_t)execution->kind->phase)
        return json_pack("{si}", "exit_code", 0);
    if (call->report.phase == SHIM_RUNNING)
        return failure("command_failed", "the sandbox could not be frozen");
    if (call->report.phase == SHIM_PAUSED)
        return failure("command_failed",
                       "the sandbox stays paused: its thaw failed, or it is past its deadline");
    return call->report.phase ? failure("not_running", "the sandbox is not running")
                              : interruption(call);
}

static const struct execution_kind kinds[] = {
    { "exec", start_exec, exec_result, ORDER_EXEC },
    { "get_file", start_get, file_result, ORDER_EXEC },
    { "put_file", start_put, file_result, ORDER_EXEC },
    { "logs", start_logs, logs_result, .source = SOURCE_LOG },
    { "stream", .order = ORDER_SERVE, .source = SOURCE_HELPER },
    { "read", .order = ORDER_SERVE, .source = SOURCE_HELPER, .reads_kept_files = true },
    { "stats", .source = SOURCE_STATS },
    { "confirm", NULL, empty_result },
    { "pause", start_order, phase_result, ORDER_PAUSE, SHIM_PAUSED, ROW_PAUSED },
    { "resume", start_order, phase_result, ORDER_RESUME, SHIM_RUNNING, ROW_RUNNING },
};

bool execution_is_upload(const char *kind)
{
    return g_strcmp0(kind, "put_file") == 0;
}

void execution_init(struct execution *execution, const char *kind)
{
    *execution = (struct execution){ .call = shim_call_new() };
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_strcmp0(kind, kinds[i].name) == 0)
            execution->kind = &kinds[i];
    }
}

void execution_clear(struct execution *execution)
{
    shim_call_free(execution->call);
    g_clear_pointer(&execution->stream, host_stream_unref);
}

void execution_fail(struct execution *execution, const char *code, const char *error)
{
    shim_call_end(execution->call);
    execution->code = code;
    execution->error = error;
}

static bool can_serve(const struct execution_kind *kind, const struct copy *copy)
{
    return plan_is_live(copy->facts.phase) || (kind->reads_kept_files && copy_has_kept_files(copy));
}

/* False if it has failed instead. */
static bool can_start(struct execution *execution, const struct copy *copy)
{
    const struct execution_kind *kind = execution->kind;
    execution->started_ms = monotonic_ms();
    if (!kind)
        execution_fail(execution, "unsupported", "this host's agent is too old for that command");
    else if (kind->result == empty_result)
        return false; /* a confirm only waits: see execution_review */
    else if (!copy && kind->source == SOURCE_LOG)
        execution_fail(execution, "not_found", "the host no longer keeps this sandbox's log");
    else if (!copy || (kind->order == ORDER_SERVE && !can_serve(kind, copy)))
        execution_fail(execution, "not_running", "the sandbox is not running");
    else if (copy->lost_socket && plan_is_live(copy->facts.phase) && kind->order)
        execution_fail(
            execution, "command_failed",
            "the sandbox runs, but its socket on the host was deleted, so it can only be stopped");
    return !execution->error;
}

void execution_start(struct execution *execution, const struct copy *copy, const json_t *params,
                     struct event *changed)
{
    if (!can_start(execution, copy))
        return;
    int64_t max_bytes = field_integer(params, "max_output_bytes");
    struct shim_call_order order = {
        .kind = execution->kind->order,
        .directory = copy->directory,
        .timeout_ms = field_ms(params, "timeout_seconds", DEFAULT_TIMEOUT_MS),
        .max_output_bytes = max_bytes > 0 ? (size_t)max_bytes : OUTPUT_MAX_BYTES,
        .changed = changed,
    };
    if (execution->kind->start)
        execution->kind->start(execution, &order, copy, params);
    else
        execution_fail(execution, "command_failed", "that command needs a ticket");
}

void execution_start_stream(struct execution *execution, const struct copy *copy,
                            const json_t *params, struct host_streams *streams, const char *id)
{
    if (!can_start(execution, copy))
        return;
    enum stream_source source = execution->kind->source;
    const char *lack = host_streams_lack(streams, copy, source, params);
    execution->stream = lack ? NULL : host_stream_start(streams, copy, source, id, params);
    if (lack)
        execution_fail(execution, "unsupported", lack);
    else if (!execution->stream)
        execution_fail(execution, "too_many_streams",
                       "the sandbox's host has too many streams open");
}

/* A copy that the list has not yet shown will start with the lifetime that it then shows. */
static bool awaits_lifetime(const struct execution *execution, const struct copy *copy)
{
    return !execution->error && execution->kind->result == empty_result && copy &&
           !copy_has_its_lifetime(copy);
}

void execution_review(struct execution *execution, const struct copy *copy)
{
    if (!awaits_lifetime(execution, copy))
        return;
    if (copy->facts.phase == COPY_ENDED || copy->heard.cause || copy->facts.row == ROW_STOPPING)
        execution_fail(execution, "not_running", "the sandbox has ended");
    else if (monotonic_ms() > execution->started_ms + CONFIRM_WAIT_MS)
        execution_fail(execution, "command_failed", "the sandbox's shim does not answer");
}

bool execution_is_done(const struct execution *execution, const struct copy *copy)
{
    if (execution->stream && !execution->error)
        return execution->stream->stage != STREAM_DIALLING;
    if (!execution->call->over || awaits_lifetime(execution, copy))
        return false;
    if (execution->error || !execution->kind->phase || !copy ||
        execution->call->report.phase != (int32_t)execution->kind->phase)
        return true;
    enum row_status row = copy->facts.row;
    return (row == execution->kind->row && !copy->report) || row == ROW_UNLISTED ||
           row == ROW_STOPPING || monotonic_ms() > execution->started_ms + REPORT_WAIT_MS;
}

json_t *execution_result(const struct execution *execution)
{
    const struct host_stream *stream = execution->stream;
    if (execution->error)
        return failure(execution->code, execution->error);
    if (stream)
        return stream->failure ? failure("no_stream", stream->failure) : NULL;
    return execution->kind->result(execution);
}
