#include "agent/work/worklist.h"

#include "agent/copies/kept_request.h"
#include "agent/link/rotation.h"
#include "base/id.h"
#include "base/json.h"
#include "base/log.h"

enum { WAIT_MAX_MS = 25000, BACKOFF_MIN_MS = 20, PARTS = 32 };

static void ask(struct worklist *list);

/* Sandboxes fall into parts by fencing token, and a list speaks for the parts that it names, or
 * else for all. This has a bit for each. */
static uint32_t parts_of(const json_t *reply)
{
    const json_t *parts = json_object_get(reply, "parts");
    uint32_t bits = parts ? 0 : UINT32_MAX;
    size_t i;
    const json_t *part;
    json_array_foreach (parts, i, part)
        bits |= UINT32_C(1) << (uint64_t)json_integer_value(part) % PARTS;
    return bits;
}

/* A list may leave out sandboxes that are as they were for the cursor that was sent. */
static bool is_well_formed(const json_t *reply, bool sent_cursor)
{
    const json_t *sandboxes = json_object_get(reply, "sandboxes");
    size_t i;
    const json_t *sandbox;
    json_array_foreach (sandboxes, i, sandbox) {
        if (!is_id(field_text(sandbox, "id")) || !field_text(sandbox, "status") ||
            field_integer(sandbox, "fencing_token") <= 0)
            return false;
    }
    const json_t *parts = json_object_get(reply, "parts");
    if (parts && !(json_is_array(parts) && sent_cursor))
        return false;
    return (sandboxes ? json_is_array(sandboxes) : sent_cursor) && field_text(reply, "cursor");
}

/* A replace_when that this agent has not heard of freezes, which is the safe way to be wrong. */
static bool freezes_at_deadline(const json_t *sandbox)
{
    const char *when = field_text(sandbox, "replace_when");
    return g_strcmp0(field_text(sandbox, "on_host_loss"), "replace") == 0 &&
           g_strcmp0(when, "confirmed") != 0 && g_strcmp0(when, "silent") != 0;
}

static void take_row(struct copy *copy, json_t *sandbox)
{
    copy_unsettle(copy);
    copy->listed_as = plan_row_status(field_text(sandbox, "status"));
    copy->listed_serving = field_flag(sandbox, "serving")        ? SERVING_YES
                           : json_object_get(sandbox, "serving") ? SERVING_NO
                                                                 : SERVING_UNKNOWN;
    copy->replace = freezes_at_deadline(sandbox);
    copy->grace_ms = field_ms(sandbox, "grace_seconds", 0);
    int64_t ttl_ms = field_flag(sandbox, "persistent")
                         ? SHIM_NEVER
                         : field_ms(sandbox, "ttl_seconds", SHIM_NEVER);
    if (ttl_ms != copy->ttl_ms && copy->facts.phase != COPY_ABSENT &&
        copy->facts.phase != COPY_ENDED)
        kept_request_note_lifetime(copy->directory, sandbox);
    copy->ttl_ms = ttl_ms;
    if (copy->facts.phase <= COPY_UNHEARD) {
        json_decref(copy->sandbox);
        copy->sandbox = json_incref(sandbox);
    }
}

static void unlist(void *name, void *value, void *parts)
{
    (void)name;
    struct copy *copy = value;
    if (!(*(uint32_t *)parts >> copy->fencing_token % PARTS & 1))
        return;
    copy_unsettle(copy);
    copy->listed_as = ROW_UNLISTED;
    g_clear_pointer(&copy->sandbox, json_decref);
}

static void take_sandboxes(struct worklist *list, const json_t *sandboxes, uint32_t parts)
{
    g_hash_table_foreach(list->copies->by_name, unlist, &parts);
    size_t i;
    json_t *sandbox;
    json_array_foreach (sandboxes, i, sandbox) {
        int64_t fencing_token = field_integer(sandbox, "fencing_token");
        take_row(copies_get(list->copies, field_text(sandbox, "id"), fencing_token), sandbox);
        tenure_leaser_note_generation(list->link->leaser, list->term,
                                      field_integer(sandbox, "lease_gen"));
    }
}

/* When a status write applies, the agent assumes that the row has that status. But an earlier write
 * that timed out can land after it. So every list, even an unchanged one, overrules that
 * assumption, and the next review corrects the row if it is wrong. */
static void apply_listed_status(void *value, void *unused)
{
    (void)unused;
    struct copy *copy = value;
    if (copy->facts.row != copy->listed_as)
        copy->retry_at_ms = 0;
    copy->facts.row = copy->listed_as;
    copy->facts.row_serving = copy->listed_serving;
}

static void unlist_files(void *value, void *unused)
{
    (void)unused;
    ((struct copy *)value)->listed_as_kept = false;
}

static void take_kept_files(struct worklist *list, const json_t *kept)
{
    g_queue_foreach(&list->copies->unsettled, unlist_files, NULL);
    size_t i;
    const json_t *item;
    json_array_foreach (kept, i, item) {
        struct copy *copy =
            copies_find(list->copies, field_text(item, "id"), field_integer(item, "fencing_token"));
        if (copy)
            copy->listed_as_kept = true;
    }
}

static void take_list(struct worklist *list, const json_t *reply)
{
    const json_t *sandboxes = json_object_get(reply, "sandboxes");
    list->term = field_integer(reply, "term");
    if (sandboxes)
        take_sandboxes(list, sandboxes, parts_of(reply));
    g_queue_foreach(&list->copies->unsettled, apply_listed_status, NULL);
    take_kept_files(list, json_object_get(reply, "kept_files"));

    json_decref(list->commands);
    list->commands = json_incref(json_object_get(reply, "commands"));
    list->cursor = g_uri_escape_string(field_text(reply, "cursor"), NULL, FALSE);
    event_active(list->changed, 0, 0);
}

static const char *find_fault(const struct worklist *list, const struct tenure_reply *reply)
{
    if (reply->status != 200)
        return reply->error;
    int64_t term = field_integer(reply->json, "term");
    if (!is_well_formed(reply->json, list->cursor && term == list->term))
        return "the reply is not a work list";
    if (term != tenure_leaser_lease(list->link->leaser).term)
        return "the list is of another term";
    return NULL;
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct worklist *list = context;
    rotation_note_reply(list->link->rotation, reply);
    const char *fault = find_fault(list, reply);
    list->call = NULL;
    g_clear_pointer(&list->cursor, g_free);
    if (!fault) {
        list->backoff_ms = 0;
        take_list(list, reply->json);
        timer_start(list->retry, 0); /* after the claims, which are more urgent */
        return;
    }
    if (!list->backoff_ms)
        log_warn("no work list; asking again", "reason", fault);
    int64_t interval_ms = link_interval_ms(list->link);
    list->backoff_ms = MIN(MAX(2 * list->backoff_ms, BACKOFF_MIN_MS), interval_ms);
    timer_start(list->retry, (int64_t)(g_random_double_range(0.5, 1) * (double)list->backoff_ms));
}

static void ask(struct worklist *list)
{
    const struct controller_link *link = list->link;
    if (!tenure_may_act(link->leaser, NULL))
        return;

    /* Short enough that a connection which has gone silent is given up within one TTL. */
    int64_t wait_ms = list->cursor ? MIN(link_interval_ms(link) * 5 / 2, WAIT_MAX_MS) : 0;
    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "/v1/agents/%s/work?brief=true&changes=true&holder=%s", link->id,
                    link->holder);
    if (list->cursor)
        g_string_append_printf(path, "&after=%s&wait=%lldms", list->cursor, (long long)wait_ms);
    struct tenure_request request = {
        .path = path->str,
        .timeout_ms = wait_ms + link_timeout_ms(link),
        .done = on_reply,
        .context = list,
    };
    list->call = tenure_client_send(link->client, &request);
    if (!list->call)
        g_error("out of memory");
}

static void on_retry(evutil_socket_t fd, short events, void *list)
{
    (void)fd, (void)events;
    ask(list);
}

void worklist_ask_afresh(struct worklist *list)
{
    g_clear_pointer(&list->call, tenure_call_cancel);
    g_clear_pointer(&list->cursor, g_free);
    evtimer_del(list->retry);
    tenure_client_redial(list->link->client);
    ask(list);
}

bool worklist_is_current(const struct worklist *list, struct tenure_lease *lease)
{
    *lease = tenure_leaser_lease(list->link->leaser);
    return lease->may_act && lease->term == list->term;
}

void worklist_open(struct worklist *list)
{
    list->retry = evtimer_new(list->link->base, on_retry, list);
}

void worklist_close(struct worklist *list)
{
    tenure_call_cancel(list->call);
    event_free(list->retry);
    json_decref(list->commands);
    g_free(list->cursor);
}
