/* How subcommands talk to the controller. This makes a libtenure client from the invocation's
 * URL, token and CA file, follows the pages of a listing, and turns a failure into a message
 * with a hint. Most subcommands cannot go on after one, so most of these functions quit. */
#pragma once

#include <tenure/client.h>

#include "cli/invocation.h"

#define DEFAULT_URL "http://127.0.0.1:7420"

/* A stream opens once its host has claimed it, which a controller waits for as it does a create. */
enum { STREAM_CONNECT_MS = 10000, STREAM_ANSWER_MS = 10 * 60 * 1000 };

/* Longer than a controller waits for a host to answer. */
enum { HOST_ANSWER_TIMEOUT_MS = 60000 };

/* Made on first use. Quits if the URL, token or CA file is unusable. */
struct tenure_client *remote_client(struct invocation *invocation);

/* Gives the reply's object (a new, empty one for a 204), or quits with the cause. */
json_t *remote_ask(struct invocation *invocation, const char *method, const char *path,
                   const json_t *body);

/* The same, for a route that needs streams. `what` is as in remote_failure_status. */
json_t *remote_ask_stream(struct invocation *invocation, const char *what, const char *method,
                          const char *path, const json_t *body);

/* The same, but says the cause after the subject's name, and gives NULL. */
json_t *remote_try(struct invocation *invocation, const char *subject,
                   const struct tenure_request *request);

/* As tenure_client_call, but once a signal has asked this program to end it waits only linger_ms
 * more, and then gives no answer. The caller frees the reply, which has no raw body. */
struct tenure_reply remote_call_until_signal(struct tenure_client *client,
                                             const struct tenure_request *request, int linger_ms);

/* A GET, for which a 404 gives NULL. */
json_t *remote_find(struct invocation *invocation, const char *path);

/* An array of the items of every page. filters may be NULL. */
json_t *remote_list(struct invocation *invocation, const char *path, json_t *filters);

/* Whether another page follows this one, which was asked for with that cursor, or with NULL. */
bool listing_goes_on(const json_t *page, const json_t *after);

/* Whether the controller says that repeating the request cannot help. */
bool refusal_is_final(const struct tenure_reply *reply);

/* Whether a command that is waiting should ask again: no answer came, or the controller is busy or
 * unwell. */
bool failure_may_pass(const struct tenure_reply *reply);

/* Whether a request that needs a stream was refused for want of one: by a controller or a host that
 * is too old, by a proxy, or for now. What can do without a stream may still work. */
bool refusal_lacks_streams(const struct tenure_reply *reply);

/* Says why the request failed, and what to do about it. subject may be NULL. */
void remote_complain(const char *subject, const struct tenure_reply *reply);
G_NORETURN void remote_quit(const struct tenure_reply *reply);

/* Says why the request failed, unless a signal ended it, and gives the status to exit with. `what`
 * is the flag or the subcommand to name if the cause is a lack of streams, or NULL. */
int remote_failure_status(const char *what, const struct tenure_reply *reply);

/* Each gives a new string. The first four quit unless the id is well formed. */
char *host_path(const char *id, const char *suffix);
char *sandbox_path(const char *id, const char *suffix);
char *exec_path(const char *sandbox, const char *id, const char *suffix);
char *project_path(const char *name);
char *query_path(const char *path, json_t *query);

/* Quits unless each is well formed, so that none is acted on if a later one is mistyped. */
void require_sandbox_ids(char **ids);

typedef struct tenure_reply Reply;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, tenure_reply_free)
