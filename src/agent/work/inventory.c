#include "agent/work/inventory.h"

#include "base/log.h"

static void take_verdict(struct inventory *inventory, const json_t *verdict)
{
    struct tenure_lease lease;
    struct copy *copy = copies_find(inventory->list->copies, field_text(verdict, "id"),
                                    field_integer(verdict, "fencing_token"));
    if (!copy || plan_step(&copy->facts) != STEP_ASK)
        return;
    copy->facts.turns_told = 0; /* a row that adopts it will not know of its restarts */
    if (g_strcmp0(field_text(verdict, "verdict"), "stop") != 0 ||
        !worklist_is_current(inventory->list, &lease))
        return;
    log_info("stopping a copy on the controller's verdict", "sandbox", copy->id, "fencing_token",
             LOG_INT(copy->fencing_token));
    copy_stop(copy, STOP_AT_ONCE); /* it may have been replaced */
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct inventory *inventory = context;
    const struct controller_link *link = inventory->list->link;
    const json_t *verdicts = reply->status == 200 ? json_object_get(reply->json, "verdicts") : NULL;
    inventory->call = NULL;

    size_t i;
    const json_t *verdict;
    json_array_foreach (verdicts, i, verdict)
        take_verdict(inventory, verdict);
    describer_take(&inventory->describer, verdicts);

    if (!verdicts || json_is_false(json_object_get(reply->json, "applied")))
        timer_start(inventory->repeat, link_retry_ms(link));
    else if (json_array_size(inventory->asked) > 0)
        timer_start(inventory->repeat, link_interval_ms(link));
    inventory_review(inventory);
}

static json_t *describe(const struct copy *copy)
{
    return json_pack("{ss sI sf sI so*}", "id", copy->id, "fencing_token",
                     (json_int_t)copy->fencing_token, "cpu", copy->cpu, "memory_mb",
                     (json_int_t)copy->memory_mb, "disk_mb",
                     copy->disk_mb ? json_integer(copy->disk_mb) : NULL);
}

static json_t *list_unlisted_copies(const struct copies *copies)
{
    json_t *unlisted = json_array();
    for (const GList *link = copies->unsettled.head; link; link = link->next) {
        const struct copy *copy = link->data;
        if (plan_step(&copy->facts) == STEP_ASK)
            json_array_append_new(unlisted, describe(copy));
    }
    return unlisted;
}

void inventory_review(struct inventory *inventory)
{
    struct tenure_lease lease;
    if (inventory->call || !worklist_is_current(inventory->list, &lease))
        return;

    json_t *unlisted = list_unlisted_copies(inventory->list->copies);
    bool known = inventory->term == lease.term && json_equal(unlisted, inventory->asked);
    json_decref(inventory->asked);
    inventory->asked = unlisted;
    inventory->term = lease.term;
    if (known)
        return;

    evtimer_del(inventory->repeat);
    json_t *body =
        json_pack("{sI sO}", "lease_gen", (json_int_t)lease.generation, "sandboxes", unlisted);
    if (json_array_size(unlisted) > 0)
        json_object_set_new(body, "describes", json_true());
    inventory->call = link_post(inventory->list->link, "inventory", body, 0, on_reply, inventory);
}

static void on_repeat(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct inventory *inventory = context;
    g_clear_pointer(&inventory->asked, json_decref);
    inventory_review(inventory);
}

void inventory_open(struct inventory *inventory, struct worklist *list)
{
    *inventory = (struct inventory){ list, .describer = { list } };
    inventory->repeat = evtimer_new(list->link->base, on_repeat, inventory);
}

void inventory_close(struct inventory *inventory)
{
    tenure_call_cancel(inventory->call);
    describer_close(&inventory->describer);
    event_free(inventory->repeat);
    json_decref(inventory->asked);
}
