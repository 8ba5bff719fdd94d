/* Changing a sandbox's lifetime. Its host ends it on time even when no controller can be reached,
 * so a change to the row alone promises nothing. The caller gets 200 once the host has confirmed
 * the change, which it is asked to by a command. */
#include "controller/handlers/command_relay.h"
#include "controller/handlers/handlers.h"

enum { CONFIRM_WITHIN_MS = 10000 };

static void reply_with_lifecycle(struct command *command, json_t *result)
{
    (void)result;
    struct request *request = command->request;
    call_watch(request->call, NULL, NULL);
    store_submit(request->services->store, OP_READ_LIFECYCLE, request_sandbox_item(request),
                 request_answer, request);
}

static void on_recorded(void *request, const struct answer *answer)
{
    static const struct command_kind confirm = { "confirm", 0, NULL, reply_with_lifecycle,
                                                 .unanswered = REFUSAL_NOT_CONFIRMED };
    if (answer->refusal == REFUSAL_TO_CONFIRM)
        command_start(request, &confirm, json_object(), CONFIRM_WITHIN_MS);
    else
        request_answer(request, answer);
}

void handle_set_lifecycle(struct request *request)
{
    json_t *fields = request->fields;
    bool from_now = json_object_get(fields, "expires_in_seconds");
    if (!from_now && !json_object_get(fields, "ttl_seconds") &&
        !json_object_get(fields, "persistent"))
        request_reject_field(request, "expires_in_seconds, ttl_seconds or persistent is required");
    else if (from_now &&
             (json_object_get(fields, "ttl_seconds") || field_flag(fields, "persistent")))
        request_reject_field(request,
                             "expires_in_seconds cannot go with ttl_seconds or persistent");
    else
        request_submit(request, OP_SET_LIFECYCLE, on_recorded, request);
}
