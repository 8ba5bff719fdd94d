#include "controller/handlers/command_relay.h"

#include <string.h>

#include "base/clock.h"
#include "controller/api/error_replies.h"
#include "controller/background/changes.h"

enum {
    RESULT_SLACK_MS = 15000,    /* past a command's own timeout */
    SMALL_MAX_BYTES = 64 << 10, /* a larger file goes by a lane where it delays no exec */
    LOOK_AGAIN_MS = 1000,
    SLOW_READER_MS = 20,
    BACKLOG_MAX_BYTES = 1 << 20,
};

/* Dropping the row tells the host, at its next output, that nobody is waiting. */
static void command_free(struct command *command, struct services *services)
{
    if (services->store)
        store_submit(services->store, OP_DROP_COMMAND,
                     json_pack("{s:s}", "command_id", command->id), NULL, NULL);
    services->command_bytes -= command->counted_bytes;
    for (int i = 0; i < STREAM_COUNT; i++)
        g_byte_array_unref(command->output[i]);
    watcher_free(command->watcher);
    g_free(command->id);
    g_free(command);
}

/* `words` are the host's own, or NULL. */
static void fail(struct command *command, enum refusal refusal, const char *words)
{
    struct request *request = command->request;
    struct services *services = request->services;
    bool no_answer = refusal == REFUSAL_NOT_CLAIMED || refusal == REFUSAL_COMMAND_LOST;
    if (no_answer && !words && command->kind->unanswered)
        refusal = command->kind->unanswered;
    const struct error_reply *reply = error_reply_for(refusal);
    g_autofree char *message =
        words ? g_strdup(words) : error_reply_message(reply, request->fields);

    if (command->streaming) {
        send_event(request, "error",
                   json_pack("{s:s, s:s}", "error", message, "code", reply->code));
        call_stream_end(request->call);
    } else {
        request_refuse_with(request, refusal, message);
    }
    command_free(command, services);
}

static void gather(struct command *command, int stream, const char *base64)
{
    GByteArray *output = command->output[stream];
    size_t size = 0;
    g_autofree unsigned char *bytes = base64 ? g_base64_decode(base64, &size) : NULL;
    size = MIN(size, (size_t)command->kind->max_output_bytes - output->len);
    g_byte_array_append(output, bytes, (unsigned)size);
    if (!command->kind->forward) {
        command->counted_bytes += size;
        command->request->services->command_bytes += size;
    }
}

static void forward(struct command *command, bool is_last)
{
    if (!command->kind->forward)
        return;
    if (!command->streaming)
        call_stream_start(command->request->call);
    command->streaming = true;
    command->kind->forward(command, is_last);
}

/* Any other word could tell the client that a command which has run is safe to send again. */
static enum refusal host_refusal(const char *code)
{
    enum refusal refusal = refusal_from_word(code);
    bool allowed = refusal == REFUSAL_NOT_FOUND || refusal == REFUSAL_BAD_PATH ||
                   refusal == REFUSAL_TOO_LARGE || refusal == REFUSAL_UNSUPPORTED ||
                   refusal == REFUSAL_NOT_RUNNING;
    return allowed ? refusal : REFUSAL_COMMAND_FAILED;
}

static void take_result(struct command *command, json_t *result)
{
    struct services *services = command->request->services;
    if (json_object_get(result, "error") || json_object_get(result, "code")) {
        fail(command, host_refusal(field_text(result, "code")), field_text(result, "error"));
        return;
    }
    for (int i = 0; i < STREAM_COUNT; i++)
        gather(command, i, field_text(result, stream_names[i]));
    forward(command, true);
    command->kind->finish(command, result);
    command_free(command, services);
}

static void take_output(struct command *command, json_t *news)
{
    json_t *pieces = json_object_get(news, "output"), *result = json_object_get(news, "result");
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        json_t *piece = json_array_get(pieces, i);
        command->seq = field_integer(piece, "seq");
        gather(command,
               strcmp(field_text(piece, "stream"), "stdout") ? STREAM_STDERR : STREAM_STDOUT,
               field_text(piece, "data"));
        forward(command, false);
    }

    if (command->request->services->command_bytes > GATHERED_MAX_BYTES && command->counted_bytes)
        fail(command, REFUSAL_COMMAND_LOST, TOO_MUCH_GATHERED);
    else if (json_is_object(result))
        take_result(command, result);
    else
        watcher_wait(command->watcher, field_flag(news, "more") ? 0 : LOOK_AGAIN_MS);
}

static void on_output(void *caller, const struct answer *answer)
{
    struct command *command = caller;
    if (answer->from_store && monotonic_ms() < command->give_up_at_ms) {
        watcher_wait(command->watcher, LOOK_AGAIN_MS);
    } else if (answer->refusal) {
        fail(command, answer->from_store ? REFUSAL_COMMAND_LOST : answer->refusal, NULL);
    } else {
        json_auto_t *news = json_loads(answer->document, 0, NULL);
        command->give_up_at_ms =
            monotonic_ms() + command->request->services->config->create_timeout_ms;
        take_output(command, news);
    }
}

static void on_woken(void *owner, enum wakening why)
{
    struct command *command = owner;
    struct request *request = command->request;
    if (why == WOKEN_TO_STOP)
        fail(command, REFUSAL_COMMAND_LOST, NULL);
    else if (command->streaming && call_stream_backlog(request->call) > BACKLOG_MAX_BYTES)
        watcher_wait(command->watcher, SLOW_READER_MS);
    else
        store_submit(
            request->services->store, OP_READ_OUTPUT,
            json_pack("{s:s, s:I}", "command_id", command->id, "seq", (json_int_t)command->seq),
            on_output, command);
}

static void on_added(void *caller, const struct answer *answer)
{
    struct command *command = caller;
    if (answer->refusal) {
        /* The store's own refusals say that nothing was changed, which is untrue of a confirmation.
         */
        bool lost = answer->outcome == OUTCOME_UNKNOWN ||
                    (answer->from_store && command->kind->unanswered == REFUSAL_NOT_CONFIRMED);
        fail(command, lost ? REFUSAL_COMMAND_LOST : answer->refusal, NULL);
        return;
    }
    watcher_wait(command->watcher, LOOK_AGAIN_MS);
}

void command_start(struct request *request, const struct command_kind *kind, json_t *payload,
                   int64_t run_within_ms)
{
    struct services *services = request->services;
    int64_t claim_within_ms = services->config->create_timeout_ms;
    struct command *command = g_new(struct command, 1);
    *command = (struct command){ request,
                                 kind,
                                 { g_byte_array_new(), g_byte_array_new() },
                                 g_uuid_string_random(),
                                 .give_up_at_ms = monotonic_ms() + claim_within_ms };
    command->watcher = watcher_new(services->changes, "command", command->id, on_woken, command);
    call_watch(request->call, watcher_cancel, command->watcher);

    json_object_set_new(payload, "applied", json_true());
    json_object_set_new(payload, "max_output_bytes", json_integer(kind->max_output_bytes));
    json_t *item = request_sandbox_item(request);
    json_object_update_new(
        item, json_pack("{s:s, s:s, s:o, s:I, s:I}", "command_id", command->id, "kind", kind->name,
                        "payload", payload, "claim_within_ms", (json_int_t)claim_within_ms,
                        "run_within_ms", (json_int_t)run_within_ms + RESULT_SLACK_MS));
    bool is_upload = json_string_length(json_object_get(payload, "data")) > SMALL_MAX_BYTES;
    store_submit(services->store, is_upload ? OP_ADD_UPLOAD : OP_ADD_COMMAND, item, on_added,
                 command);
}
