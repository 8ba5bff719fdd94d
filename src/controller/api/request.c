#include "controller/api/request.h"

#include <string.h>

#include "controller/api/error_replies.h"
#include "controller/placement/fleet_reader.h"
#include "controller/placement/fleet_scanner.h"

bool request_is_revoked(const struct request *request)
{
    return request->principal ? request->principal->revoked
                              : auth_is_required(request->services->auth);
}

const char *request_own_project(const struct request *request)
{
    const struct principal *principal = request->principal;
    return principal && principal->role == ROLE_CLIENT ? principal->project : NULL;
}

void request_stop_counting(struct request *request)
{
    request->services->client_requests -= request->is_counted;
    request->is_counted = false;
}

bool request_hold(struct request *request, struct tally *tally, struct tally_limits limits)
{
    request_stop_counting(request);
    request->held_in = tally_take(tally, request_own_project(request), limits) ? tally : NULL;
    return request->held_in != NULL;
}

void request_allow_stop(struct request *request)
{
    request->services->departure.calls -= request->delays_stop;
    request->delays_stop = false;
}

bool request_is_cut_short(const struct request *request)
{
    return request->services->stopping && request->services->store;
}

bool request_has_allowed_origin(const struct request *request)
{
    const char *origin = call_header(request->call, "Origin");
    const char *const *allowed = (const char *const *)request->services->config->allowed_origins;
    return origin && allowed && g_strv_contains(allowed, origin);
}

bool request_wants_events(const struct request *request)
{
    const char *accept = call_header(request->call, "Accept");
    return accept && strstr(accept, "text/event-stream");
}

bool request_resume_events(struct request *request, const char *field)
{
    const char *header = call_header(request->call, "Last-Event-ID");
    gint64 id;
    if (!header || !*header)
        return true;
    if (!g_ascii_string_to_signed(header, 10, 0, G_MAXINT64, &id, NULL)) {
        request_reject_field(request, "Last-Event-ID must be the id of an event");
        return false;
    }
    json_object_set_new(request->fields, field, json_integer(id));
    return true;
}

static void on_read(void *caller, enum refusal refusal)
{
    struct request *request = caller;
    if (refusal)
        request_refuse(request, refusal);
    else
        request->after_read(request);
}

void request_after_read(struct request *request, void (*next)(struct request *request))
{
    request->after_read = next;
    fleet_reader_after_read(request->services->fleet_reader, on_read, request);
}

static void add_to_summary(void *caller, struct host *host)
{
    struct request *request = caller;
    summary_add(request->summary, request->services->fleet, host);
}

void request_summarise(struct request *request, void (*next)(struct request *request))
{
    request->summary = g_new(struct summary, 1);
    *request->summary = summary_new(request->services->fleet);
    request->after_read = next;
    fleet_scanner_start(request->services->summary_scanner,
                        (struct fleet_scan){ add_to_summary, on_read, request });
}

json_t *request_sandbox_item(const struct request *request)
{
    static const char *const names[] = { "id", "project", "all_projects", NULL };
    return fields_picked(request->fields, names);
}

void request_submit(struct request *request, enum operation_id operation, answered_fn *done,
                    void *caller)
{
    store_submit(request->services->store, operation, json_incref(request->fields), done, caller);
}

void request_relay(struct request *request)
{
    request_submit(request, request->route->operation, request_answer, request);
}

void request_answer(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (answer->refusal == REFUSAL_NOT_APPLIED)
        request_reply(request, 200, "{\"applied\":false}");
    else if (answer->refusal)
        request_refuse_in_words(request, answer->refusal, answer->error);
    else if (answer->document && strcmp(request->route->method, "DELETE") != 0)
        request_reply(request, 200, answer->document);
    else
        call_reply(request->call, 204, NULL, NULL, 0);
}

void request_reply(struct request *request, int status, const char *document)
{
    if (request->ignored) {
        json_t *body = json_loads(document, 0, NULL);
        json_object_set(body, "ignored", request->ignored);
        call_reply_json(request->call, status, body);
    } else {
        call_reply(request->call, status, "application/json", document, strlen(document));
    }
}

void request_refuse_with(struct request *request, enum refusal refusal, const char *message)
{
    const struct error_reply *reply = error_reply_for(refusal);
    if (reply->status == 401)
        call_add_header(request->call, "WWW-Authenticate", "Bearer realm=\"tenure\"");
    /* A command that was lost may have run. */
    if (reply->status == 429 || (reply->status == 503 && refusal != REFUSAL_COMMAND_LOST))
        call_add_header(request->call, "Retry-After", "1");
    request->services->counters->overloaded += refusal == REFUSAL_OVERLOADED;
    call_fail(request->call, reply->status, reply->code, "%s", message);
}

void request_refuse_in_words(struct request *request, enum refusal refusal, const char *words)
{
    g_autofree char *message = error_reply_message(error_reply_for(refusal), request->fields);
    request_refuse_with(request, refusal,
                        refusal == REFUSAL_OLDER_CONTROLLER && words ? words : message);
}

void request_refuse(struct request *request, enum refusal refusal)
{
    request_refuse_in_words(request, refusal, NULL);
}

void request_reject_field(struct request *request, const char *error)
{
    call_fail(request->call, 400, "invalid_field", "%s", error);
}
