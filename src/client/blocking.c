/* tenure_client_call, for callers with no event loop. It sends with the non-blocking interface,
 * steps the client until the reply has come, and copies that out, just as a caller could. */
#include <tenure/client.h>

#include <stdlib.h>
#include <string.h>

#include "client/waiter.h"

struct awaited {
    const struct tenure_request *request;
    struct tenure_reply reply;
    bool ended;
};

static const struct tenure_reply out_of_memory = { .error = "out of memory" };

static void pass_on(void *context, const char *bytes, size_t size)
{
    struct awaited *awaited = context;
    awaited->request->stream(awaited->request->context, bytes, size);
}

static void keep(void *context, const struct tenure_reply *reply)
{
    struct awaited *awaited = context;
    awaited->ended = true;
    char *body = reply->body ? malloc(reply->size + 1) : NULL;
    if (reply->body && !body)
        return;
    awaited->reply = *reply;
    awaited->reply.body = body ? memcpy(body, reply->body, reply->size + 1) : NULL;
    json_incref(reply->json);
}

bool tenure_client_call(struct tenure_client *client, const struct tenure_request *request,
                        struct tenure_reply *reply)
{
    struct awaited awaited = { .request = request, .reply = out_of_memory };
    struct tenure_request wrapped = *request;
    wrapped.stream = request->stream ? pass_on : NULL;
    wrapped.done = keep;
    wrapped.context = &awaited;
    if (tenure_client_send(client, &wrapped)) {
        while (!awaited.ended) {
            waiter_sleep(tenure_client_fd(client), -1);
            tenure_client_step(client);
        }
    }
    if (reply)
        *reply = awaited.reply;
    else
        tenure_reply_free(&awaited.reply);
    return awaited.reply.status / 100 == 2;
}
