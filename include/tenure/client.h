/* Calls to a controller, blocking or from the caller's own event loop.
 *
 * A client belongs to one thread at a time. It keeps to one controller until that fails, then moves
 * to the next. A request goes to a second controller only if nothing of it was sent to the first.
 * After any request that got no answer, every idle connection is dropped as suspect. Each new
 * connection looks the controller's name up again. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TENURE_ERROR_SIZE = 512, TENURE_CODE_SIZE = 64 };

struct tenure_client;
struct tenure_call;

/* Strings are copied. Over https, the certificate's chain and name are always verified. Proxy
 * variables are honoured, except for loopback addresses. */
struct tenure_endpoint {
    const char *urls;    /* "https://a:7420,https://b:7420" */
    const char *token;   /* NULL or "" for none */
    const char *ca_file; /* NULL for the system's authorities */
};

struct tenure_reply {
    /* The HTTP status of an answer, which is either a whole 2xx or an error in Tenure's own form.
     * 0 is no answer: a timeout, a broken connection, half a reply, a 500, a proxy's page. The
     * request may then have taken effect or not. */
    int status;
    bool unsent;                   /* no answer, and certainly no effect either */
    char code[TENURE_CODE_SIZE];   /* an error's "code"; otherwise "" */
    char error[TENURE_ERROR_SIZE]; /* unless 2xx, the cause in words; may hold any bytes */
    json_t *json; /* an object; NULL for no answer, 204, or a raw or streamed 2xx */
    char *body;   /* a raw 2xx only; followed by a NUL that size does not count */
    size_t size;
};

struct tenure_request {
    const char *method; /* NULL is "POST" with a body and "GET" without */
    const char *path;   /* "/v1/agents?limit=5", already percent-encoded */
    const json_t *json; /* the body, or else: */
    const void *body;
    size_t size;
    const char *accept; /* the Accept header, if any */
    int64_t timeout_ms; /* for the whole call, or for each silence of a stream; 0 is 30 s */
    bool raw;           /* a 2xx is bytes, not JSON. Either is limited to 64 MiB */
    /* Use a new connection. Otherwise, when a kept one turns out closed, the request is repeated.
     */
    bool at_most_once;
    /* If set, a 2xx's body comes here piece by piece, without limit, and is not kept. */
    void (*stream)(void *context, const char *bytes, size_t size);
    /* Called once, unless the call is cancelled. The call has ended by then, and the reply is freed
     * afterwards. Callbacks run only inside tenure_client_step and tenure_client_call; they may
     * send and cancel, but not step, block on or free the client. */
    void (*done)(void *context, const struct tenure_reply *reply);
    void *context;
};

/* NULL, with the cause in error, for a bad URL, token or CA file. */
struct tenure_client *tenure_client_new(const struct tenure_endpoint *endpoint,
                                        char error[TENURE_ERROR_SIZE]);

/* Cancels what is under way. Accepts NULL. */
void tenure_client_free(struct tenure_client *client);

/* For later requests. False, changing nothing, unless the token is printable ASCII. */
bool tenure_client_set_token(struct tenure_client *client, const char *token);

/* The controller that the next request goes to. */
const char *tenure_client_url(const struct tenure_client *client);

/* Makes later requests dial afresh. Calls under way go on. */
void tenure_client_redial(struct tenure_client *client);

/* From now on, sending a request closes the connections that have been idle for longer than this.
 * It counts in whole seconds, from 1 to the default of 118. */
void tenure_client_set_idle_limit(struct tenure_client *client, int64_t idle_ms);

/* One descriptor for the client's life, timers included. Whenever it is readable, call
 * tenure_client_step, which never blocks. */
int tenure_client_fd(const struct tenure_client *client);
void tenure_client_step(struct tenure_client *client);

/* Starts a call, copying all that the request points to. NULL only when out of memory. */
struct tenure_call *tenure_client_send(struct tenure_client *client,
                                       const struct tenure_request *request);

/* Ends a call that has not ended, with no further callback. Accepts NULL. */
void tenure_call_cancel(struct tenure_call *call);

/* Sends and waits; request->done is not used. True for a 2xx. Always fills in the reply, which the
 * caller frees; with a NULL reply it is discarded. */
bool tenure_client_call(struct tenure_client *client, const struct tenure_request *request,
                        struct tenure_reply *reply);
void tenure_reply_free(struct tenure_reply *reply);

/* CLOCK_BOOTTIME, the clock of every time in this library. It counts a suspend. */
int64_t tenure_now_ms(void);

#ifdef __cplusplus
}
#endif
