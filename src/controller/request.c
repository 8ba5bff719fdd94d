#include "controller/request.h"

#include <string.h>

#include "controller/housekeeping.h"
#include "controller/refusals.h"
#include "controller/survey.h"

bool request_is_revoked(const struct request *request)
{
    return request->principal ? request->principal->revoked
                              : auth_is_required(request->controller->auth);
}

static void on_read(void *caller, const char *refusal)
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
    survey_after_read(request->controller->survey, on_read, request);
}

void request_submit(struct request *request, enum operation_id operation, answered_fn *done,
                    void *caller)
{
    store_submit(request->controller->store, operation, json_incref(request->fields), done, caller);
}

void request_relay(struct request *request)
{
    request_submit(request, request->route->operation, request_answer, request);
}

void request_answer(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (answer_is(answer, "not_applied"))
        request_reply(request, 200, "{\"applied\":false}");
    else if (answer_is(answer,
                       "older_controller")) /* our own SQL's words, which name the feature */
        call_fail(request->call, 409, answer->refusal, "%s", answer->error);
    else if (answer->refusal)
        request_refuse(request, answer->refusal);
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

void request_refuse(struct request *request, const char *word)
{
    /* Commits that wait for a standby keep their locks, so others find the rows locked. */
    const char *trouble = housekeeping_trouble(request->controller->housekeeping);
    if (g_str_equal(word, "row_locked") && g_strcmp0(trouble, "no_standby") == 0)
        word = trouble;
    const struct refusal *refusal = refusal_find(word);
    g_autofree char *message = refusal_message(refusal, request->fields);
    if (refusal->status == 401)
        call_add_header(request->call, "WWW-Authenticate", "Bearer realm=\"tenure\"");
    if (refusal->status == 503)
        call_add_header(request->call, "Retry-After", "1");
    request->controller->counters.overloaded += strcmp(refusal->code, "overloaded") == 0;
    call_fail(request->call, refusal->status, refusal->code, "%s", message);
}

void request_reject_field(struct request *request, const char *error)
{
    call_fail(request->call, 400, "invalid_field", "%s", error);
}
