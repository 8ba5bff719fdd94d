/* Opens the lanes, brings the schema up to date, and sees each item through to its answer. */
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/timer.h"
#include "store/lane.h"
#include "store/schema.h"

enum {
    SKIPS_BEFORE_WAITING = 3,
    SKIPS_BEFORE_QUEUEING = 10,
    SWEEP_MS = 10,
    MIGRATE_RETRY_MS = 50,
    COMPLAINT_SPACING_MS = 10000,
    DIAL_TIMEOUT_MAX_MS = 3000,
    QUEUE_MAX = 65536,
    LISTINGS_QUEUE_MAX = 256,
};

extern const struct built_in_file statement_files[];

/* Each lock statement, and the ones that wait for the same rows. */
static const struct {
    const char *lock;
    const char *waits[3];
} lockings[] = {
    { "lock_leases", { "wait_leases" } },
    { "lock_agents", { "wait_agents" } },
    { "lock_all", { "wait_leases", "wait_agents", "wait_sandboxes" } },
};

bool answer_is(const struct answer *answer, const char *refusal)
{
    return answer->refusal && strcmp(answer->refusal, refusal) == 0;
}

void item_answer(struct store *store, struct item *item, const struct answer *answer)
{
    store->items--;
    if (item->done)
        item->done(item->caller, answer);
    item_text_clear(&item->text);
    g_free(item);
}

void item_fail(struct store *store, struct item *item, const char *refusal)
{
    item_answer(store, item, &(struct answer){ OUTCOME_NOT_APPLIED, refusal, true });
}

static void schedule_sweep(struct store *store)
{
    if (!evtimer_pending(store->sweep, NULL))
        timer_start(store->sweep, SWEEP_MS);
}

void item_route(struct store *store, struct item *item, enum operation_id operation)
{
    item->operation = operation;
    lane_push(&store->lanes[operations[operation].lane], item);
}

/* Waits are served one host at a time. In a storm most locks are our own batches', and are gone
 * before a place in that queue would come up. */
static bool is_better_parked(const struct store *store, const struct item *item)
{
    return store->lanes[LANE_WAITS].busy && item->skips < SKIPS_BEFORE_QUEUEING;
}

void item_retry_locked(struct store *store, struct item *item, bool has_waited)
{
    enum patience patience = operations[item->operation].patience;
    item->has_waited |= has_waited;
    item->skips++;

    if (patience == NEVER_WAITS || (patience == WAITS_ONCE && item->has_waited) ||
        monotonic_ms() >= item->expires_at_ms)
        item_fail(store, item, "row_locked");
    else if (!item->has_waited && item->skips < SKIPS_BEFORE_WAITING)
        item_route(store, item, item->operation);
    else if (item->has_waited || is_better_parked(store, item))
        g_queue_push_tail_link(&store->parked, &item->link);
    else
        lane_push(&store->lanes[LANE_WAITS], item);
}

static void sweep(struct store *store, int64_t now_ms)
{
    const char *refusal = store->up ? "overloaded" : "store_unavailable";
    for (unsigned left = store->refused.length; left; left--)
        item_fail(store, g_queue_pop_head_link(&store->refused)->data, refusal);
    for (GList *link; (link = g_queue_pop_head_link(&store->parked));) {
        struct item *item = link->data;
        if (item->expires_at_ms <= now_ms)
            item_fail(store, item, "row_locked");
        else
            item_route(store, item, item->operation);
    }
    for (struct lane *lane = store->lanes; lane < store->lanes + LANE_COUNT; lane++) {
        /* Behind a batch that has hung for a while, the cause is the database and not the load. */
        bool hung = lane->busy && now_ms - lane->started_at_ms > lane->transaction.deadline_ms / 2;
        lane_expire(lane, now_ms, hung ? "store_unavailable" : refusal);
    }
}

static void on_sweep(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct store *store = argument;
    sweep(store, monotonic_ms());
    if (store->items)
        schedule_sweep(store);
}

void store_submit(struct store *store, enum operation_id operation, json_t *fields,
                  answered_fn *done, void *caller)
{
    const char *key_field = operations[operation].key;
    json_t *key = key_field ? json_incref(json_object_get(fields, key_field)) : json_string("");
    json_object_set_new_nocheck(fields, "key", key);

    struct item *item = g_new(struct item, 1);
    *item = (struct item){ operation,
                           item_text_write(fields),
                           done,
                           caller,
                           monotonic_ms() + store->recipes[operation].deadline_ms,
                           .link.data = item };
    json_decref(fields);
    store->items++;
    schedule_sweep(store);

    enum lane_id lane = operations[operation].lane;
    if (store->lanes[lane].queue.length >= (lane == LANE_LISTINGS ? LISTINGS_QUEUE_MAX : QUEUE_MAX))
        g_queue_push_tail_link(&store->refused, &item->link);
    else
        item_route(store, item, operation);
}

void store_note_commit(struct store *store)
{
    if (!store->up && store->error_counts[ERROR_OUTAGE] && !store->closing)
        log_info("database is back");
    store->up = !store->closing;
    store->committed_at_ms = monotonic_ms();
}

/* What silenced or demoted one connection's server has probably done so for the others. A server
 * that has answered others since is only slow, and new connections would add to that. */
static void note_outage(struct store *store, const struct transaction *transaction)
{
    bool silent = transaction->ending == ENDED_UNKNOWN &&
                  monotonic_ms() - store->committed_at_ms > transaction->deadline_ms / 2;
    store->up = false;
    if (silent || strcmp(transaction->sqlstate, "25006") == 0)
        for (int i = 0; i < LANE_COUNT; i++)
            connection_hang_up(store->lanes[i].connection);
}

void store_note_failure(struct store *store, const struct operation *operation,
                        const struct transaction *transaction, enum error_class class)
{
    if (store->closing)
        return;
    store->error_counts[class]++;
    if (class == ERROR_RETRY)
        return;

    /* An error that recurs at every tick is logged only now and then. */
    bool is_news = g_strcmp0(store->last_error, transaction->error) != 0 ||
                   (class == ERROR_OUTAGE && store->up) ||
                   monotonic_ms() - store->complained_at_ms > COMPLAINT_SPACING_MS;
    const char *sqlstate = *transaction->sqlstate ? transaction->sqlstate : NULL;
    if (is_news && class == ERROR_OUTAGE)
        log_warn("database unavailable", "error", transaction->error, "sqlstate", sqlstate);
    else if (is_news && operation->lane != LANE_SCHEMA) /* whose caller reports it */
        log_error(class == ERROR_BUG ? "statement failed" : "database out of resources",
                  "statements", operation->statements, "error", transaction->error, "sqlstate",
                  sqlstate);
    if (is_news)
        store->complained_at_ms = monotonic_ms();
    g_free(store->last_error);
    store->last_error = g_strdup(transaction->error);
    if (class == ERROR_OUTAGE)
        note_outage(store, transaction);
}

static void finish_migrating(struct store *store, const char *document)
{
    json_auto_t *plan = json_loads(document, 0, NULL);
    json_int_t schema = field_integer(plan, "to_schema"), logic = field_integer(plan, "to_logic");
    if (field_integer(plan, "from_schema") != schema || field_integer(plan, "from_logic") != logic)
        log_info("schema upgraded", "from", LOG_INT(field_integer(plan, "from_schema")), "to",
                 LOG_INT(schema), "logic", LOG_INT(logic), "took_ms",
                 LOG_INT(monotonic_ms() - store->migration_began_ms));
    store->migrated = true;
    connection_hang_up(store->lanes[LANE_SCHEMA].connection);
    for (int i = 0; i < LANE_COUNT; i++)
        event_active(store->lanes[i].pump, 0, 0);
    store->hooks.migrated(store->hooks.context, NULL);
}

static void on_migrated(void *caller, const struct answer *answer)
{
    struct store *store = caller;
    const char *sqlstate = answer->transaction ? answer->transaction->sqlstate : "";
    enum error_class class = error_meaning(sqlstate)->class;
    if (store->closing)
        return;
    if (answer->outcome == OUTCOME_APPLIED) {
        finish_migrating(store, answer->document);
        return;
    }
    if (class == ERROR_BUG) {
        store->hooks.migrated(store->hooks.context, answer->error);
        return;
    }

    int64_t pause_ms = MIGRATE_RETRY_MS;
    if (class != ERROR_OUTAGE) {
        pause_ms = schema_pause_ms(monotonic_ms() - store->migration_began_ms);
        log_warn("the schema's upgrade gave way, and will try again", "error", answer->error);
        g_free(store->last_error);
        store->last_error = g_strdup(answer->error);
    }
    for (int i = 0; i < LANE_COUNT; i++)
        if (i != LANE_CLOCK)
            lane_expire(&store->lanes[i], INT64_MAX,
                        class == ERROR_RETRY ? "upgrading" : error_meaning(sqlstate)->refusal);
    timer_start(store->migrate, pause_ms);
}

static void on_migrate(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct store *store = argument;
    store->migration_began_ms = monotonic_ms();
    store_submit(store, OP_UPGRADE, schema_offer(false), on_migrated, store);
}

static void on_watched(void *caller, const struct answer *answer)
{
    (void)answer; /* the next look comes soon */
    ((struct store *)caller)->watching = false;
}

/* Any controller's abandoned transaction, our own included, may hold the locks that renewals need.
 * By the time that it is ended, its controller has given up on it too. */
static void on_watch(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct store *store = argument;
    if (store->watching)
        return;
    store->watching = true;
    store_submit(store, OP_END_ABANDONED,
                 json_pack("{s:I}", "silent_ms", (json_int_t)store->recipes[OP_RENEW].deadline_ms),
                 on_watched, store);
}

static const struct built_in_file *statement(const char *name)
{
    g_autofree char *file_name = g_strconcat(name, ".sql", NULL);
    const struct built_in_file *file = built_in_find(statement_files, file_name);
    if (!file)
        g_error("no statement %s is built in", file_name);
    return file;
}

static void find_statements(struct recipe *recipe, const struct operation *operation)
{
    g_auto(GStrv) names = g_strsplit(operation->statements, " ", 0);
    g_assert(g_strv_length(names) + G_N_ELEMENTS(recipe->waits) <= STATEMENTS_MAX);

    recipe->statements[0] = statement("begin");
    for (size_t i = 0; names[i]; i++) {
        recipe->statements[i + 1] = statement(names[i]);
        for (size_t kind = 0; kind < G_N_ELEMENTS(lockings); kind++) {
            if (strcmp(names[i], lockings[kind].lock) != 0)
                continue;
            recipe->lock_index = i + 1;
            for (size_t wait = 0; wait < 3 && lockings[kind].waits[wait]; wait++)
                recipe->waits[wait] = statement(lockings[kind].waits[wait]);
        }
    }
}

static void make_recipe(struct recipe *recipe, const struct operation *operation,
                        const struct timing *timing)
{
    bool urgent = operation->lane <= LANE_CLOCK;
    recipe->deadline_ms = urgent ? timing->urgent_deadline_ms : timing->deadline_ms;
    recipe->deadline_ms = MAX(recipe->deadline_ms, operation->deadline_ms);

    json_t *settings = json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:b, s:i}", "renew_interval_ms",
        (json_int_t)timing->renew_interval_ms, "lease_ttl_ms", (json_int_t)timing->lease_ttl_ms,
        "stale_after_ms", (json_int_t)timing->stale_after_ms, "tick_ms",
        (json_int_t)timing->tick_ms, "claim_timeout_ms", (json_int_t)timing->claim_timeout_ms,
        "deadline_ms", (json_int_t)recipe->deadline_ms, "scans", operation->scans, "logic_version",
        schema_logic_version());
    recipe->settings = json_dumps(settings, JSON_COMPACT);
    json_decref(settings);
    find_statements(recipe, operation);
}

struct store *store_open(struct event_base *base, const char *conninfo, const struct timing *timing,
                         const struct store_hooks *hooks)
{
    struct servers *servers = servers_new(conninfo);
    if (!servers)
        return NULL;

    struct store *store = g_new(struct store, 1);
    *store = (struct store){ *hooks, servers };
    for (int i = OP_NONE + 1; i < OPERATION_COUNT; i++)
        make_recipe(&store->recipes[i], &operations[i], timing);
    for (int i = 0; i < LANE_COUNT; i++)
        lane_init(&store->lanes[i], store, i, base,
                  MIN(timing->urgent_deadline_ms, DIAL_TIMEOUT_MAX_MS));
    store->sweep = evtimer_new(base, on_sweep, store);
    store->migrate = evtimer_new(base, on_migrate, store);
    store->watch = event_new(base, -1, EV_PERSIST, on_watch, store);
    store->migrated = !hooks->migrated;
    if (hooks->migrated) {
        event_active(store->migrate, 0, 0);
        timer_start(store->watch, timing->urgent_deadline_ms / 2);
    }
    return store;
}

uint64_t store_error_count(const struct store *store, enum error_class class)
{
    return store->error_counts[class];
}

bool store_is_up(const struct store *store)
{
    return store->up && store->migrated;
}

const char *store_last_error(const struct store *store)
{
    return store->last_error;
}

bool store_is_idle(const struct store *store)
{
    return store->items == 0;
}

void store_close(struct store *store)
{
    store->closing = true;
    store->up = false;
    for (int i = 0; i < LANE_COUNT; i++)
        lane_stop(&store->lanes[i]);
    while (store->items)
        sweep(store, INT64_MAX);

    for (int i = 0; i < LANE_COUNT; i++)
        lane_free(&store->lanes[i]);
    for (int i = 0; i < OPERATION_COUNT; i++)
        free(store->recipes[i].settings);
    event_free(store->sweep);
    event_free(store->migrate);
    event_free(store->watch);
    servers_free(store->servers);
    g_free(store->last_error);
    g_free(store);
}
