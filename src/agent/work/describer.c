#include "agent/work/describer.h"

#include "agent/copies/kept_request.h"
#include "base/clock.h"
#include "base/log.h"

static void on_reply(void *context, const struct tenure_reply *reply);

static json_t *description_of(const struct copy *copy, bool is_bare)
{
    static const char *const beside_request[] = { "project", "created_at", "request_digest", NULL };
    json_t *request = is_bare ? json_object() : kept_request_read(copy->directory);
    json_t *description = fields_picked(request, beside_request);
    json_object_set_new(description, "request", request);
    json_object_set_new(description, "fencing_token", json_integer(copy->fencing_token));
    if (copy_started_ms(copy))
        json_object_set_new(description, "running_ms",
                            json_integer(MAX(boottime_ms() - copy_started_ms(copy), 0)));
    return description;
}

static void describe(struct describer *describer, bool is_bare)
{
    struct tenure_lease lease;
    const struct copy *copy =
        copies_find(describer->list->copies, field_text(describer->current, "id"),
                    field_integer(describer->current, "fencing_token"));
    if (!copy || !worklist_is_current(describer->list, &lease))
        return;
    g_autofree char *route = g_strconcat("orphans/", copy->id, NULL);
    json_t *body = description_of(copy, is_bare);
    json_object_set_new(body, "lease_gen", json_integer(lease.generation));
    describer->is_bare = is_bare;
    describer->call = link_post(describer->list->link, route, body, 0, on_reply, describer);
}

static void describe_next(struct describer *describer)
{
    while (!describer->call && !g_queue_is_empty(&describer->asked)) {
        json_decref(describer->current);
        describer->current = g_queue_pop_head(&describer->asked);
        describe(describer, false);
    }
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct describer *describer = context;
    describer->call = NULL;
    if (!describer->is_bare && (reply->status == 400 || reply->status == 413)) {
        log_warn("the controller refused an orphan's request", "reason", reply->error);
        describe(describer, true);
    }
    describe_next(describer);
}

void describer_take(struct describer *describer, const json_t *verdicts)
{
    g_queue_clear_full(&describer->asked, (GDestroyNotify)json_decref);
    size_t i;
    json_t *verdict;
    json_array_foreach (verdicts, i, verdict)
        if (field_flag(verdict, "describe"))
            g_queue_push_tail(&describer->asked, json_incref(verdict));
    describe_next(describer);
}

void describer_close(struct describer *describer)
{
    tenure_call_cancel(describer->call);
    g_queue_clear_full(&describer->asked, (GDestroyNotify)json_decref);
    json_decref(describer->current);
}
