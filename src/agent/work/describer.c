#include "agent/work/describer.h"

#include "agent/copies/kept_request.h"
#include "agent/copies/shims.h"
#include "base/clock.h"
#include "base/log.h"

enum { RECALL_MS = 5000 };

static void on_reply(void *context, const struct tenure_reply *reply);
static void on_recalled(evutil_socket_t fd, short events, void *context);

static json_t *description_of(const struct copy *copy, json_t *request)
{
    static const char *const beside_request[] = { "project", "created_at", "request_digest", NULL };
    json_t *description = fields_picked(request, beside_request);
    json_object_set(description, "request", request);
    json_object_set_new(description, "fencing_token", json_integer(copy->fencing_token));
    if (copy_started_ms(copy))
        json_object_set_new(description, "running_ms",
                            json_integer(MAX(boottime_ms() - copy_started_ms(copy), 0)));
    return description;
}

static void recall_env(struct describer *describer, const struct copy *copy)
{
    struct event_base *base = describer->list->link->base;
    describer->recall = shim_call_new();
    describer->recalled = event_new(base, -1, 0, on_recalled, describer);
    describer->env_file = memory_file("", 0);
    shim_call_start(describer->recall, base,
                    &(struct shim_call_order){ ORDER_GIVE_ENV, copy->directory, RECALL_MS,
                                               .file = describer->env_file,
                                               .changed = describer->recalled });
}

static void end_recall(struct describer *describer)
{
    g_clear_pointer(&describer->recall, shim_call_free);
    g_clear_pointer(&describer->recalled, event_free);
    close_fd(&describer->env_file);
}

/* env is what the shim gave, or NULL if it has not been asked. */
static void describe(struct describer *describer, json_t *env)
{
    struct tenure_lease lease;
    const struct copy *copy =
        copies_find(describer->list->copies, field_text(describer->current, "id"),
                    field_integer(describer->current, "fencing_token"));
    if (!copy || !worklist_is_current(describer->list, &lease))
        return;
    json_auto_t *request = describer->is_bare ? json_object() : kept_request_read(copy->directory);
    if (env)
        json_object_set(request, "env", env);
    if (field_flag(request, "env")) {
        recall_env(describer, copy);
        return;
    }
    g_autofree char *route = g_strconcat("orphans/", copy->id, NULL);
    json_t *body = description_of(copy, request);
    json_object_set_new(body, "lease_gen", json_integer(lease.generation));
    describer->call = link_post(describer->list->link, route, body, 0, on_reply, describer);
}

static void describe_next(struct describer *describer)
{
    while (!describer->call && !describer->recall && !g_queue_is_empty(&describer->asked)) {
        json_decref(describer->current);
        describer->current = g_queue_pop_head(&describer->asked);
        describer->is_bare = false;
        describe(describer, NULL);
    }
}

static void on_recalled(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct describer *describer = context;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(describer->env_file, FALSE, NULL);
    json_auto_t *env =
        file && describer->recall->report.phase
            ? json_loadb(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), 0, NULL)
            : NULL;
    end_recall(describer);
    if (json_is_object(env))
        describe(describer, env);
    describe_next(describer);
}

static void on_reply(void *context, const struct tenure_reply *reply)
{
    struct describer *describer = context;
    describer->call = NULL;
    if (!describer->is_bare && (reply->status == 400 || reply->status == 413)) {
        log_warn("the controller refused an orphan's request", "reason", reply->error);
        describer->is_bare = true;
        describe(describer, NULL);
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
    if (describer->recall)
        end_recall(describer);
    g_queue_clear_full(&describer->asked, (GDestroyNotify)json_decref);
    json_decref(describer->current);
}
