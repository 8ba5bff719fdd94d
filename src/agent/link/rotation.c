#include "agent/link/rotation.h"

#include "agent/link/credential.h"
#include "base/clock.h"
#include "base/log.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { JOIN_SPACING_MS = 1000 };

/* For this long after a change of token, a refusal may still be of the one before. */
enum { OVERLAP_MS = 1000 };

static void complain(struct rotation *rotation, const char *reason)
{
    if (g_strcmp0(reason, rotation->complaint) != 0)
        log_warn("cannot get a new token", "reason", reason);
    g_free(rotation->complaint);
    rotation->complaint = g_strdup(reason);
}

static void complain_of_wrong_token(struct rotation *rotation)
{
    const char *file = rotation->options->token_file;
    g_autofree char *reason = g_strdup_printf(
        "the token does not speak for host %s; put that host's own in %s, which is read again "
        "after each refusal",
        rotation->state->id, file ? file : "a --token-file");
    complain(rotation, reason);
}

static void use_token(struct rotation *rotation, const char *token)
{
    if (g_str_equal(token, rotation->token))
        return;
    g_free(rotation->token);
    rotation->token = g_strdup(token);
    rotation->changed_at_ms = monotonic_ms();
    g_clear_pointer(&rotation->complaint, g_free);
    tenure_client_set_token(rotation->link->client, token);
    tenure_leaser_set_token(rotation->link->leaser, token);
    log_info("using a new token");
    rotation->changed(rotation->context, token);
}

/* If this fails, the next refusal brings another try. */
static void on_joined(void *context, const struct tenure_reply *reply)
{
    struct rotation *rotation = context;
    const char *token = field_text(reply->json, "token");
    g_autoptr(GError) error = NULL;
    rotation->join = NULL;
    if (!token)
        complain(rotation, reply->error);
    else if (!credential_keep(rotation->state, token, &error))
        complain(rotation, error->message);
    else
        use_token(rotation, token);
}

static void join_again(struct rotation *rotation, const char *join_token)
{
    const struct controller_link *link = rotation->link;
    if (monotonic_ms() < rotation->join_after_ms)
        return;
    rotation->join_after_ms = monotonic_ms() + JOIN_SPACING_MS;
    tenure_client_set_token(link->client, join_token);
    rotation->join = link_post(link, "join", json_object(), 0, on_joined, rotation);
    tenure_client_set_token(link->client, rotation->token);
}

static void on_doubt(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct rotation *rotation = context;
    eventfd_t count;
    eventfd_read(rotation->fd, &count);
    bool forgotten = atomic_exchange(&rotation->forgotten, false);
    bool forbidden = atomic_exchange(&rotation->forbidden, false) &&
                     monotonic_ms() >= rotation->changed_at_ms + OVERLAP_MS;
    if (rotation->join)
        return;

    g_autoptr(GError) error = NULL;
    g_autofree char *token = forgotten
                                 ? credential_read_given(rotation->options, &error)
                                 : credential_read(rotation->options, rotation->state, &error);
    if (!token)
        complain(rotation, error->message);
    else if (credential_must_join(token))
        join_again(rotation, token);
    else if (forbidden && g_str_equal(token, rotation->token))
        complain_of_wrong_token(rotation);
    else if (*token)
        use_token(rotation, token);
}

bool rotation_may_mend(const struct tenure_reply *reply)
{
    return reply->status == 401 || reply->status == 403;
}

void rotation_note_reply(struct rotation *rotation, const struct tenure_reply *reply)
{
    if (!rotation_may_mend(reply))
        return;
    if (g_str_equal(reply->code, "forbidden"))
        atomic_store(&rotation->forbidden, true);
    if (g_str_equal(reply->code, "host_forgotten"))
        atomic_store(&rotation->forgotten, true);
    eventfd_write(rotation->fd, 1);
}

void rotation_open(struct rotation *rotation, const char *token)
{
    struct event_base *base = rotation->link->base;
    rotation->token = g_strdup(token);
    rotation->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    rotation->refused = event_new(base, rotation->fd, EV_READ | EV_PERSIST, on_doubt, rotation);
    rotation->hangup = evsignal_new(base, SIGHUP, on_doubt, rotation);
    event_add(rotation->refused, NULL);
    event_add(rotation->hangup, NULL);
}

void rotation_close(struct rotation *rotation)
{
    tenure_call_cancel(rotation->join);
    event_free(rotation->refused);
    event_free(rotation->hangup);
    close(rotation->fd);
    g_free(rotation->token);
    g_free(rotation->complaint);
}
