/* From a client's request to the moment at which the host has connected. */
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "controller/background/changes.h"
#include "controller/streams/census.h"
#include "controller/streams/routes.h"
#include "controller/streams/stream.h"

enum { TICKET_BYTES = 33, CONNECT_WITHIN_MS = 30000, LOOK_AGAIN_MS = 1000 };

static void relay_or_fail(struct stream *stream, enum refusal refusal, const char *why_not)
{
    void (*relay)(struct request *, const char *) = stream->order.relay;
    if (relay)
        relay(stream_close(stream), why_not);
    else
        stream_fail(stream, refusal, why_not);
}

static void fail_unclaimed(struct stream *stream)
{
    bool is_log = g_strcmp0(stream->order.kind->command, "logs") == 0;
    stream_fail(stream, is_log ? REFUSAL_HOST_AWAY : REFUSAL_NOT_CLAIMED, NULL);
}

/* A host gives a result only if it will not connect. */
static void take_result(struct stream *stream, const json_t *result)
{
    enum refusal refusal = refusal_from_word(field_text(result, "code"));
    const char *words = field_text(result, "error");
    if (refusal == REFUSAL_NOT_RUNNING && stream->may_read_kept)
        stream_fail(stream, REFUSAL_FILES_GONE, NULL);
    else if (refusal == REFUSAL_NOT_FOUND || refusal == REFUSAL_NOT_RUNNING ||
             refusal == REFUSAL_COMMAND_FAILED)
        stream_fail(stream, refusal, words);
    else if (refusal == REFUSAL_NO_STREAM || refusal == REFUSAL_TOO_MANY_STREAMS)
        relay_or_fail(stream, refusal, words);
    else
        relay_or_fail(stream, REFUSAL_UNSUPPORTED, words ? words : "its host lacks streams");
}

static void on_looked(void *caller, const struct answer *answer)
{
    struct stream *stream = caller;
    json_auto_t *news = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    const json_t *result = json_object_get(news, "result");
    bool is_unanswered = answer->from_store || answer->refusal == REFUSAL_NOT_CLAIMED ||
                         answer->refusal == REFUSAL_COMMAND_LOST;

    if (!stream->claim_watcher)
        ; /* it has connected meanwhile, or been closed */
    else if (json_is_object(result))
        take_result(stream, result);
    else if (!answer->refusal || (answer->from_store && monotonic_ms() < stream->give_up_at_ms))
        watcher_wait(stream->claim_watcher, LOOK_AGAIN_MS);
    else if (is_unanswered)
        fail_unclaimed(stream);
    else
        stream_fail(stream, answer->refusal, NULL);
    stream_unref(stream);
}

static void on_woken(void *owner, enum wakening why)
{
    struct stream *stream = owner;
    if (why == WOKEN_TO_STOP)
        stream_fail(stream, REFUSAL_STOPPING, NULL);
    else
        store_submit(stream->services->store, OP_READ_OUTPUT,
                     json_pack("{s:s, s:i}", "command_id", stream->id, "seq", 0), on_looked,
                     stream_ref(stream));
}

static void on_added(void *caller, const struct answer *answer)
{
    struct stream *stream = caller;
    json_auto_t *added = answer->document ? json_loads(answer->document, 0, NULL) : NULL;
    stream->fencing_token = field_integer(added, "fencing_token");
    stream->may_read_kept = field_flag(added, "may_read_kept");

    if (!stream->request || stream->is_ending) {
        ; /* it has been closed meanwhile */
    } else if (answer->refusal == REFUSAL_UNSUPPORTED) {
        relay_or_fail(stream, answer->refusal,
                      "the sandbox's host lacks the feature \"streams\"; upgrade its agent");
    } else if (answer->refusal) {
        bool nothing_ran = answer->outcome == OUTCOME_UNKNOWN && !stream->has_connected;
        stream_fail(stream, nothing_ran ? REFUSAL_STORE_UNAVAILABLE : answer->refusal, NULL);
    } else {
        stream_watch_copy(stream);
        if (stream->claim_watcher)
            watcher_wait(stream->claim_watcher, LOOK_AGAIN_MS);
    }
    stream_unref(stream);
}

static char *new_ticket(void)
{
    unsigned char secret[TICKET_BYTES];
    if (RAND_bytes(secret, sizeof secret) != 1)
        g_error("there is no randomness for a ticket");
    return g_strdelimit(g_strdelimit(g_base64_encode(secret, sizeof secret), "+", '-'), "/", '_');
}

static void add_command(struct stream *stream)
{
    const struct config *config = stream->services->config;
    const char *command = stream->order.kind->command;
    g_autofree char *ticket = new_ticket();
    stream->ticket_hash = digest_of(ticket);
    stream->give_up_at_ms = monotonic_ms() + config->create_timeout_ms;
    stream->claim_watcher =
        watcher_new(stream->services->changes, "command", stream->id, on_woken, stream);

    json_t *payload =
        json_pack("{s:b, s:s, s:s*, s:f}", "applied", true, "ticket", ticket, "url",
                  config->advertise_url, "ping_seconds", (double)stream_ping_ms(config) / 1000);
    if (stream->order.claim)
        json_object_update(payload, stream->order.claim);
    json_t *item = request_sandbox_item(stream->request);
    if (stream->order.kind->reads_files)
        json_object_set_new(item, "reads_files", json_true());
    json_object_update_new(item, json_pack("{s:s, s:s, s:s, s:o, s:I, s:i}", "command_id",
                                           stream->id, "kind", command ? command : "stream",
                                           "feature", "streams", "payload", payload,
                                           "claim_within_ms", (json_int_t)config->create_timeout_ms,
                                           "run_within_ms", CONNECT_WITHIN_MS));
    store_submit(stream->services->store, OP_ADD_COMMAND, item, on_added, stream_ref(stream));
}

/* NULL if there is room. The stream is counted already. */
static char *find_crowding(const struct stream *stream)
{
    const struct config *config = stream->services->config;
    const struct stream_census *census = stream->services->streams;
    if (tally_of(&census->tally, stream->project) > config->max_project_streams)
        return g_strdup_printf("your project has %" G_GINT64_FORMAT " streams open on this "
                               "controller, which is its --max-project-streams; close one",
                               config->max_project_streams);
    if (census_count(census) > config->max_streams)
        return g_strdup_printf("this controller has %" G_GINT64_FORMAT " streams open, which is "
                               "its --max-streams; try again",
                               config->max_streams);
    return NULL;
}

void stream_open(struct request *request, struct stream_order order)
{
    struct stream *stream = stream_new(request, order);
    g_autofree char *crowding = find_crowding(stream);
    if (crowding)
        relay_or_fail(stream, REFUSAL_TOO_MANY_STREAMS, crowding);
    else
        add_command(stream);
}

static bool bears_ticket(const struct call *call, const struct stream *stream)
{
    const char *header = call_header(call, "Authorization");
    if (!header || !g_str_has_prefix(header, "Bearer "))
        return false;
    g_autofree char *hash = digest_of(header + strlen("Bearer "));
    return CRYPTO_memcmp(hash, stream->ticket_hash, strlen(hash)) == 0;
}

void handle_host_stream(struct request *request)
{
    struct stream *stream =
        g_hash_table_lookup(request->services->streams->by_id, field_text(request->fields, "id"));
    if (!stream || stream->has_connected || !bears_ticket(request->call, stream))
        request_refuse(request, REFUSAL_UNKNOWN_STREAM);
    else if (!call_wants_protocol(request->call, STREAM_PROTOCOL))
        request_refuse_with(request, REFUSAL_UPGRADE_REQUIRED,
                            "this route needs \"Upgrade: " STREAM_PROTOCOL "\"");
    else
        stream_connect(stream, request->call);
}
