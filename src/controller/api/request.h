/* A request that has found its route and whose fields have passed. It lives until its call is
 * finished, by one of the functions here or in http/call.h. */
#pragma once

#include "controller/api/auth.h"
#include "controller/api/fields.h"
#include "controller/api/services.h"
#include "core/summary.h"
#include "http/call.h"

struct request;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that a row is written */
struct route {
    const char *method;
    const char *path; /* a {name} matches an id, which becomes the field of that name */
    unsigned roles;   /* who besides an admin may call it */
    void (*handle)(struct request *request);
    enum operation_id operation;      /* for handlers that serve several routes */
    const struct field *body, *query; /* with no `body`, the body is not read */
    size_t body_max_bytes;            /* 0 for BODY_MAX_BYTES */
    bool from_memory;                 /* it can answer while the database is down */
    bool streams_body;                /* its handler reads the body, which can be of any size */
    bool takes_socket;                /* a WebSocket */
    bool between_renewals;            /* on their connection, which keeps its precedence */
};

struct request {
    struct services *services;
    struct call *call;
    const struct route *route;
    struct principal *principal; /* NULL while no token is needed */
    char *authorization;         /* where that did not come as a header of its own */
    json_t *fields;              /* from the path, the query and the body: the item for the store */
    json_t *ignored;             /* names that a host sent and we do not know; NULL if none */
    void (*after_read)(struct request *request); /* see request_after_read */
    struct summary *summary;                     /* see request_summarise */
    struct tally *held_in;                       /* see request_hold */
    bool is_counted;                             /* in services->client_requests */
    bool delays_stop;                            /* it is in services->departure.calls */
};

/* Whether its token has been revoked since it was admitted. Requests that have waited ask before
 * they send. */
bool request_is_revoked(const struct request *request);

/* The project of a client's token; NULL for any other caller. */
const char *request_own_project(const struct request *request);

/* Takes it out of the count of requests under way, if it is in that. */
void request_stop_counting(struct request *request);

/* For a request that will be held open: moves it from the count of requests under way to that
 * tally, until it is finished. False if there is no place. */
bool request_hold(struct request *request, struct tally *tally, struct tally_limits limits);

/* For one that has a proper answer at any moment: a controller that is stopping does not wait. */
void request_allow_stop(struct request *request);

/* Whether such a request should read the database once more and answer, since the controller is
 * about to stop. */
bool request_is_cut_short(const struct request *request);

/* Whether it comes from a web page that --allow-origin names. */
bool request_has_allowed_origin(const struct request *request);

/* Whether it accepts server-sent events. */
bool request_wants_events(const struct request *request);

/* Makes any Last-Event-ID the value of that field. False if the request has been refused. */
bool request_resume_events(struct request *request, const char *field);

/* Goes on with `next` once the fleet has been read afresh, or finishes the request with the reason
 * why it could not be. */
void request_after_read(struct request *request, void (*next)(struct request *request));

/* Goes on with `next` once request->summary has been counted from the snapshot as it is. */
void request_summarise(struct request *request, void (*next)(struct request *request));

/* A new item that names the request's sandbox, and says whose sandboxes its caller may see. */
json_t *request_sandbox_item(const struct request *request);

/* Submits the request's fields. */
void request_submit(struct request *request, enum operation_id operation, answered_fn *done,
                    void *caller);

/* The usual handler: submits the route's operation, and answers as request_answer does. */
void request_relay(struct request *request);

/* An answered_fn. Replies with the refusal, or 200 with the document, or 204 to a DELETE or if
 * there is none. */
void request_answer(void *request, const struct answer *answer);

/* Replies with a JSON object, to which "ignored" is added where it is due. */
void request_reply(struct request *request, int status, const char *document);

/* Replies with the error that error_replies.c has for it. */
void request_refuse(struct request *request, enum refusal refusal);

/* The same, in the given words. */
void request_refuse_with(struct request *request, enum refusal refusal, const char *message);

/* As request_refuse, but where the refusal is older_controller, in the database's `words`, which
 * name the feature. */
void request_refuse_in_words(struct request *request, enum refusal refusal, const char *words);

void request_reject_field(struct request *request, const char *error);
