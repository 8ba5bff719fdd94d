/* Issuing tokens, and a host's joining and leaving. A token's text is in one reply, and is never
 * stored or logged. */
#include "base/log.h"
#include "controller/handlers/handlers.h"

struct issue {
    struct request *request;
    char *token;
};

static void on_stored(void *caller, const struct answer *answer)
{
    struct issue *issue = caller;
    struct request *request = issue->request;
    if (answer->refusal) {
        request_refuse(request, answer->refusal);
    } else {
        json_t *body = json_loads(answer->document, 0, NULL);
        log_info("token created", "name", field_text(body, "name"), "role",
                 field_text(body, "role"), "actor", request->principal->name);
        json_object_set_new(body, "token", json_string(issue->token));
        call_add_header(request->call, "Cache-Control", "no-store");
        call_reply_json(request->call, 201, body);
    }
    g_free(issue->token);
    g_free(issue);
}

void handle_create_token(struct request *request)
{
    const char *objection = token_objection(request->fields);
    if (!request->principal) {
        request_refuse(request, REFUSAL_FIRST_TOKEN);
    } else if (objection) {
        request_reject_field(request, objection);
    } else {
        struct issue *issue = g_new(struct issue, 1);
        *issue = (struct issue){ request, token_issue(request->fields) };
        if (request->route->operation == OP_JOIN_HOST) /* which can only make a host's */
            json_object_del(request->fields, "role");
        request_submit(request, request->route->operation, on_stored, issue);
    }
}

void handle_join(struct request *request)
{
    json_object_set_new(request->fields, "role", json_string(role_name(ROLE_HOST)));
    handle_create_token(request);
}

void handle_leave(struct request *request)
{
    json_object_set_new(request->fields, "cause", json_string("left"));
    request_relay(request);
}
