#include "agent/commands/command.h"

#include "agent/commands/errand.h"
#include "base/clock.h"
#include "base/id.h"
#include "base/json.h"
#include "base/log.h"

enum { RUNNING_MAX = 256, BULKY_CLAIMS_MAX = 2, GIVE_UP_MS = 60000 };

static const char *const stream_names[] = { "stdout", "stderr" };

enum stage { STAGE_CLAIM, STAGE_OUTPUT, STAGE_RESULT };

static const char *const stage_routes[] = { "claim", "output", "result" };

struct command {
    struct commands *commands;
    char *id, *sandbox_id;
    int64_t token;
    int64_t generation; /* of the claim */
    bool bulky, streams;
    struct errand errand;

    /* One request at a time, repeated until it is answered. */
    enum stage stage;
    json_t *request;
    struct tenure_call *call;
    int64_t first_sent_ms;
    int64_t seq;
    int next_stream;

    struct event *changed; /* the errand has news */
    struct event *timer;   /* repeat the request, or else show that the command still runs */
};

static const struct uplink *uplink_of(const struct command *command)
{
    return command->commands->list->uplink;
}

static struct copy *copy_of(const struct command *command)
{
    return copies_find(command->commands->list->copies, command->sandbox_id, command->token);
}

static void free_command(void *data)
{
    struct command *command = data;
    if (command->bulky && command->stage == STAGE_CLAIM)
        command->commands->bulky_claims--;
    tenure_call_cancel(command->call);
    errand_clear(&command->errand);
    event_free(command->changed);
    event_free(command->timer);
    json_decref(command->request);
    g_free(command->id);
    g_free(command->sandbox_id);
    g_free(command);
}

static void finish(struct command *command)
{
    event_active(command->commands->list->changed, 0, 0);
    g_hash_table_remove(command->commands->running, command->id);
}

/* Requests */

static void on_reply(void *context, const struct tenure_reply *reply);

static void send_request(struct command *command)
{
    if (command->stage == STAGE_CLAIM &&
        !tenure_may_act(uplink_of(command)->leaser, &command->generation)) {
        g_hash_table_remove(command->commands->seen, command->id);
        finish(command);
        return;
    }
    json_object_set_new(command->request, "lease_gen", json_integer(command->generation));
    g_autofree char *route =
        g_strdup_printf("commands/%s/%s", command->id, stage_routes[command->stage]);
    /* A whole file on a slow link takes longer than any other answer. */
    int64_t timeout_ms = command->bulky && command->stage == STAGE_CLAIM ? GIVE_UP_MS : 0;
    command->call = uplink_post(uplink_of(command), route, json_incref(command->request),
                                timeout_ms, on_reply, command);
}

static void begin_request(struct command *command, enum stage stage, json_t *request)
{
    evtimer_del(command->timer);
    command->stage = stage;
    command->request = request;
    command->first_sent_ms = monotonic_ms();
    send_request(command);
}

static json_t *take_bytes(struct command *command, int stream)
{
    struct evbuffer *waiting = command->errand.job->streams[stream].bytes;
    size_t size = MIN(evbuffer_get_length(waiting), JOB_HELD_BYTES);
    g_autofree char *text = g_base64_encode(evbuffer_pullup(waiting, (ev_ssize_t)size), size);
    evbuffer_drain(waiting, size);
    job_read_on(command->errand.job);
    return json_string_nocheck(text);
}

static void send_output(struct command *command, int stream, json_t *data)
{
    command->next_stream = !stream;
    begin_request(command, STAGE_OUTPUT,
                  json_pack("{sI ss so}", "seq", (json_int_t)++command->seq, "stream",
                            stream_names[stream], "data", data));
}

static void send_result(struct command *command)
{
    json_t *result = errand_result(&command->errand);
    for (int stream = 0; stream < 2; stream++)
        json_object_set_new(result, stream_names[stream], take_bytes(command, stream));
    begin_request(command, STAGE_RESULT, result);
}

/* The streams take turns. Output that nobody is watching waits for the result, if it fits there. */
static int stream_to_send(const struct command *command)
{
    const struct job *job = command->errand.job;
    size_t least = command->streams && !job->over ? 1 : JOB_HELD_BYTES;
    for (int turn = 0; turn < 2; turn++) {
        int stream = command->next_stream ^ turn;
        if (evbuffer_get_length(job->streams[stream].bytes) >= least)
            return stream;
    }
    return -1;
}

static void advance(struct command *command)
{
    if (command->request)
        return;
    int stream = stream_to_send(command);
    if (stream >= 0)
        send_output(command, stream, take_bytes(command, stream));
    else if (errand_is_done(&command->errand, copy_of(command)))
        send_result(command);
    else if (!evtimer_pending(command->timer, NULL))
        timer_start(command->timer, uplink_interval_ms(uplink_of(command)));
}

static void run(struct command *command, const json_t *claim)
{
    command->commands->bulky_claims -= command->bulky;
    command->stage = STAGE_OUTPUT;
    command->streams = field_flag(claim, "stream");
    if (command->bulky)
        event_active(command->commands->list->changed, 0, 0);
    if (tenure_may_act(uplink_of(command)->leaser, NULL))
        errand_start(&command->errand, copy_of(command), claim, command->changed);
    else
        errand_fail(&command->errand, "command_failed", "the host lost its lease; nothing was run");
}

/* A claim can cross a renewal, and then only its token is at fault. */
static bool is_worth_repeating(const struct command *command, const struct tenure_reply *reply)
{
    bool outdated = command->stage == STAGE_CLAIM && reply->status == 200 &&
                    g_strcmp0(reply_reason(reply), "stale_generation") == 0;
    return (reply->status == 0 || reply->status >= 500 || outdated) &&
           monotonic_ms() < command->first_sent_ms + GIVE_UP_MS;
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct command *command = context;
    command->call = NULL;
    if (is_worth_repeating(command, reply)) {
        timer_start(command->timer, uplink_retry_ms(uplink_of(command)));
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
    struct command *command = context;
    if (command->request)
        send_request(command);
    else
        send_output(command, 0, json_string(""));
}

/* The list */

static void claim(struct commands *commands, const char *id, const json_t *item)
{
    struct event_base *base = commands->list->uplink->base;
    struct command *command = g_new(struct command, 1);
    *command = (struct command){
        .commands = commands,
        .id = g_strdup(id),
        .sandbox_id = g_strdup(field_text(item, "sandbox_id")),
        .token = field_integer(item, "fencing_token"),
        .bulky = errand_is_bulky(field_text(item, "kind")),
        .changed = event_new(base, -1, 0, on_changed, command),
        .timer = evtimer_new(base, on_timer, command),
    };
    errand_init(&command->errand, field_text(item, "kind"));
    commands->bulky_claims += command->bulky;
    g_hash_table_insert(commands->running, command->id, command);
    g_hash_table_add(commands->seen, g_strdup(id));

    g_autofree char *attempt = g_uuid_string_random();
    begin_request(command, STAGE_CLAIM, json_pack("{ss}", "attempt", attempt));
}

static bool has_room(const struct commands *commands, const json_t *item)
{
    return g_hash_table_size(commands->running) < RUNNING_MAX &&
           (commands->bulky_claims < BULKY_CLAIMS_MAX ||
            !errand_is_bulky(field_text(item, "kind")));
}

static GHashTable *new_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void claim_new(struct commands *commands)
{
    g_autoptr(GHashTable) seen_before = commands->seen;
    commands->seen = new_set();
    size_t i;
    const json_t *item;
    json_array_foreach (commands->list->commands, i, item) {
        const char *id = field_text(item, "id");
        if (!is_id(id))
            continue;
        if (g_hash_table_contains(seen_before, id) || g_hash_table_contains(commands->running, id))
            g_hash_table_add(commands->seen, g_strdup(id));
        else if (has_room(commands, item))
            claim(commands, id, item);
    }
}

void commands_review(struct commands *commands)
{
    struct tenure_lease lease;
    if (worklist_is_current(commands->list, &lease))
        claim_new(commands);

    g_autoptr(GList) all = g_hash_table_get_values(commands->running);
    for (GList *link = all; link; link = link->next)
        advance(link->data);
}

void commands_interrupt(struct commands *commands)
{
    g_autoptr(GList) all = g_hash_table_get_values(commands->running);
    for (GList *link = all; link; link = link->next) {
        struct command *command = link->data;
        if (command->stage == STAGE_OUTPUT && !errand_is_done(&command->errand, copy_of(command)))
            errand_fail(&command->errand, "command_failed",
                        "the host's agent stopped while the command ran");
        advance(command);
    }
}

bool commands_are_idle(const struct commands *commands)
{
    return g_hash_table_size(commands->running) == 0;
}

void commands_open(struct commands *commands, struct worklist *list)
{
    *commands = (struct commands){ list, .seen = new_set() };
    commands->running = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_command);
}

void commands_close(struct commands *commands)
{
    g_hash_table_unref(commands->running);
    g_hash_table_unref(commands->seen);
}
