#include "agent/commands/runner.h"

#include "agent/commands/execution.h"
#include "agent/link/rotation.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/json.h"
#include "base/log.h"

enum { RUNNING_MAX = 256, UPLOAD_CLAIMS_MAX = 2, GIVE_UP_MS = 60000 };

static const char *const stream_names[] = { "stdout", "stderr" };

enum stage { STAGE_CLAIM, STAGE_OUTPUT, STAGE_RESULT };

static const char *const stage_routes[] = { "claim", "output", "result" };

struct relayed_command {
    struct command_runner *runner;
    char *id, *sandbox_id;
    int64_t fencing_token;
    int64_t generation; /* of the claim */
    bool is_upload, streams;
    struct execution execution;

    /* One request at a time, repeated until it is answered. */
    enum stage stage;
    json_t *request;
    struct tenure_call *call;
    int64_t first_sent_ms;
    int64_t seq;
    int next_stream;

    struct event *changed; /* the execution has news */
    struct event *timer;   /* repeat the request, or else show that the command still runs */
};

static const struct controller_link *link_of(const struct relayed_command *command)
{
    return command->runner->list->link;
}

static struct copy *copy_of(const struct relayed_command *command)
{
    return copies_find(command->runner->list->copies, command->sandbox_id, command->fencing_token);
}

static void free_command(void *data)
{
    struct relayed_command *command = data;
    if (command->is_upload && command->stage == STAGE_CLAIM)
        command->runner->upload_claims--;
    tenure_call_cancel(command->call);
    execution_clear(&command->execution);
    event_free(command->changed);
    event_free(command->timer);
    json_decref(command->request);
    g_free(command->id);
    g_free(command->sandbox_id);
    g_free(command);
}

static void finish(struct relayed_command *command)
{
    event_active(command->runner->list->changed, 0, 0);
    g_hash_table_remove(command->runner->running, command->id);
}

/* Requests */

static void on_reply(void *context, const struct tenure_reply *reply);

static void send_request(struct relayed_command *command)
{
    if (command->stage == STAGE_CLAIM &&
        !tenure_may_act(link_of(command)->leaser, &command->generation)) {
        g_hash_table_remove(command->runner->seen, command->id);
        finish(command);
        return;
    }
    json_object_set_new(command->request, "lease_gen", json_integer(command->generation));
    g_autofree char *route =
        g_strdup_printf("commands/%s/%s", command->id, stage_routes[command->stage]);
    /* A whole file on a slow link takes longer than any other answer. */
    int64_t timeout_ms = command->is_upload && command->stage == STAGE_CLAIM ? GIVE_UP_MS : 0;
    command->call = link_post(link_of(command), route, json_incref(command->request), timeout_ms,
                              on_reply, command);
}

static void begin_request(struct relayed_command *command, enum stage stage, json_t *request)
{
    evtimer_del(command->timer);
    command->stage = stage;
    command->request = request;
    command->first_sent_ms = monotonic_ms();
    send_request(command);
}

static json_t *take_bytes(struct relayed_command *command, int stream)
{
    struct evbuffer *waiting = command->execution.call->streams[stream].bytes;
    size_t size = MIN(evbuffer_get_length(waiting), SHIM_CALL_BUFFER_BYTES);
    g_autofree char *text = g_base64_encode(evbuffer_pullup(waiting, (ev_ssize_t)size), size);
    evbuffer_drain(waiting, size);
    shim_call_resume_reading(command->execution.call);
    return json_string_nocheck(text);
}

static void send_output(struct relayed_command *command, int stream, json_t *data)
{
    command->next_stream = !stream;
    begin_request(command, STAGE_OUTPUT,
                  json_pack("{sI ss so}", "seq", (json_int_t)++command->seq, "stream",
                            stream_names[stream], "data", data));
}

static void send_result(struct relayed_command *command)
{
    json_t *result = execution_result(&command->execution);
    if (!result) {
        finish(command);
        return;
    }
    for (int stream = 0; stream < 2; stream++)
        json_object_set_new(result, stream_names[stream], take_bytes(command, stream));
    begin_request(command, STAGE_RESULT, result);
}

/* Which stream to send a piece of, or -1. The two take turns. If the client streams, any output is
 * sent at once. Otherwise it goes with the result, unless a buffer fills up first. */
static int stream_to_send(const struct relayed_command *command)
{
    const struct shim_call *call = command->execution.call;
    size_t least = command->streams && !call->over ? 1 : SHIM_CALL_BUFFER_BYTES;
    for (int turn = 0; turn < 2; turn++) {
        int stream = command->next_stream ^ turn;
        if (evbuffer_get_length(call->streams[stream].bytes) >= least)
            return stream;
    }
    return -1;
}

static void advance(struct relayed_command *command)
{
    if (command->request)
        return;
    execution_review(&command->execution, copy_of(command));
    int stream = stream_to_send(command);
    if (stream >= 0)
        send_output(command, stream, take_bytes(command, stream));
    else if (execution_is_done(&command->execution, copy_of(command)))
        send_result(command);
    else if (!evtimer_pending(command->timer, NULL))
        timer_start(command->timer, link_interval_ms(link_of(command)));
}

static void run(struct relayed_command *command, const json_t *reply)
{
    command->runner->upload_claims -= command->is_upload;
    command->stage = STAGE_OUTPUT;
    command->streams = field_flag(reply, "stream");
    if (command->is_upload)
        event_active(command->runner->list->changed, 0, 0);
    if (!tenure_may_act(link_of(command)->leaser, NULL))
        execution_fail(&command->execution, "command_failed",
                       "the host lost its lease; nothing was run");
    else if (field_text(reply, "ticket"))
        execution_start_stream(&command->execution, copy_of(command), reply,
                               &command->runner->streams, command->id);
    else
        execution_start(&command->execution, copy_of(command), reply, command->changed);
}

/* A request that got no answer is repeated. So is a claim refused as stale_generation: a renewal
 * overtook it on the way, and it will apply when it is sent with the newer generation. And so is
 * one whose token was refused, since that may be in the middle of its rotation. */
static bool is_worth_repeating(const struct relayed_command *command,
                               const struct tenure_reply *reply)
{
    bool outdated = command->stage == STAGE_CLAIM && reply->status == 200 &&
                    g_strcmp0(reply_reason(reply), "stale_generation") == 0;
    return (reply->status == 0 || rotation_may_mend(reply) || reply->status >= 500 || outdated) &&
           monotonic_ms() < command->first_sent_ms + GIVE_UP_MS;
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct relayed_command *command = context;
    command->call = NULL;
    rotation_note_reply(link_of(command)->rotation, reply);
    if (is_worth_repeating(command, reply)) {
        timer_start(command->timer, link_retry_ms(link_of(command)));
        return;
    }
    if (reply->status != 200)
        log_warn("gave up a command", "command", command->id, "sandbox", command->sandbox_id,
                 "reason", reply->error);
    if (!reply_applied(reply) || command->stage == STAGE_RESULT) {
        finish(command);
        return;
    }
    g_clear_pointer(&command->request, json_decref);
    if (command->stage == STAGE_CLAIM)
        run(command, reply->json);
    advance(command);
}

static void on_changed(evutil_socket_t fd, short events, void *command)
{
    (void)fd, (void)events;
    advance(command);
}

static void on_timer(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct relayed_command *command = context;
    if (command->request)
        send_request(command);
    else
        send_output(command, 0, json_string(""));
}

/* The list */

static void claim(struct command_runner *runner, const char *id, const json_t *item)
{
    struct event_base *base = runner->list->link->base;
    struct relayed_command *command = g_new(struct relayed_command, 1);
    *command = (struct relayed_command){
        .runner = runner,
        .id = g_strdup(id),
        .sandbox_id = g_strdup(field_text(item, "sandbox_id")),
        .fencing_token = field_integer(item, "fencing_token"),
        .is_upload = execution_is_upload(field_text(item, "kind")),
        .changed = event_new(base, -1, 0, on_changed, command),
        .timer = evtimer_new(base, on_timer, command),
    };
    execution_init(&command->execution, field_text(item, "kind"));
    runner->upload_claims += command->is_upload;
    g_hash_table_insert(runner->running, command->id, command);
    g_hash_table_add(runner->seen, g_strdup(id));

    g_autofree char *attempt = g_uuid_string_random();
    begin_request(command, STAGE_CLAIM, json_pack("{ss}", "attempt", attempt));
}

static bool has_room(const struct command_runner *runner, const json_t *item)
{
    return g_hash_table_size(runner->running) < RUNNING_MAX &&
           (runner->upload_claims < UPLOAD_CLAIMS_MAX ||
            !execution_is_upload(field_text(item, "kind")));
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void claim_new(struct command_runner *runner)
{
    g_autoptr(GHashTable) seen_before = runner->seen;
    runner->seen = new_set();
    size_t i;
    const json_t *item;
    json_array_foreach (runner->list->commands, i, item) {
        const char *id = field_text(item, "id");
        if (!is_id(id))
            continue;
        if (g_hash_table_contains(seen_before, id) || g_hash_table_contains(runner->running, id))
            g_hash_table_add(runner->seen, g_strdup(id));
        else if (has_room(runner, item))
            claim(runner, id, item);
    }
}

void command_runner_review(struct command_runner *runner)
{
    struct tenure_lease lease;
    if (!runner->holds_back && worklist_is_current(runner->list, &lease))
        claim_new(runner);
    host_streams_review(&runner->streams);

    g_autoptr(GList) all = g_hash_table_get_values(runner->running);
    for (GList *node = all; node; node = node->next)
        advance(node->data);
}

void command_runner_interrupt(struct command_runner *runner)
{
    host_streams_interrupt(&runner->streams);
    g_autoptr(GList) all = g_hash_table_get_values(runner->running);
    for (GList *node = all; node; node = node->next) {
        struct relayed_command *command = node->data;
        if (command->stage == STAGE_OUTPUT &&
            !execution_is_done(&command->execution, copy_of(command)))
            execution_fail(&command->execution, "command_failed",
                           "the host's agent stopped while the command ran");
        advance(command);
    }
}

bool command_runner_is_idle(const struct command_runner *runner)
{
    return g_hash_table_size(runner->running) == 0 && runner->streams.open.length == 0;
}

void command_runner_open(struct command_runner *runner, struct worklist *list)
{
    *runner = (struct command_runner){ list, .seen = new_set() };
    runner->running = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_command);
    runner->streams = (struct host_streams){ list->link, list->copies, list->changed };
    host_streams_open(&runner->streams);
}

void command_runner_close(struct command_runner *runner)
{
    g_hash_table_unref(runner->running);
    g_hash_table_unref(runner->seen);
    host_streams_close(&runner->streams);
}
