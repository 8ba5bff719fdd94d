/* The leaser keeps a host's lease renewed, and answers tenure_may_act. Its decisions are all in
 * lease_tracker.c. This file gives them a clock, a client to send with, a lock so that any
 * thread may ask, and, if the caller wants one, a thread to run on. */
#include <tenure/leaser.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>

#include "client/endpoint.h"
#include "client/lease_tracker.h"
#include "client/lending.h"
#include "client/waiter.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

enum { ID_MAX = 128, PATH_SIZE = 192, STOP_STEP_MS = 1000 };

struct tenure_leaser {
    struct tenure_leaser_options options; /* only its callbacks stay valid */
    char lease_path[PATH_SIZE], release_path[PATH_SIZE];
    json_t *holder;
    struct tenure_client *client;
    struct tenure_call *attempt;
    struct waiter waiter;
    unsigned short seed[3];
    pthread_t thread;
    bool threaded;

    pthread_mutex_t lock; /* guards what follows; never held across a callback */
    struct lease_tracker tracker;
    char token[ENDPOINT_TOKEN_SIZE];
};

static void announce(struct tenure_leaser *leaser)
{
    pthread_mutex_lock(&leaser->lock);
    struct lease_tracker_news news = lease_tracker_take_news(&leaser->tracker, tenure_now_ms());
    pthread_mutex_unlock(&leaser->lock);

    const struct tenure_leaser_options *options = &leaser->options;
    if (news.fenced && options->fenced)
        options->fenced(options->context, news.fenced);
    if (news.regained && options->regained) {
        struct tenure_lease lease = tenure_leaser_lease(leaser);
        options->regained(options->context, &lease);
    }
}

static bool read_grant(const struct tenure_reply *reply, struct tenure_lease *grant)
{
    *grant = (struct tenure_lease){
        .term = json_integer_value(json_object_get(reply->json, "term")),
        .generation = json_integer_value(json_object_get(reply->json, "lease_gen")),
        .ttl_ms = json_integer_value(json_object_get(reply->json, "ttl_ms")),
        .interval_ms = json_integer_value(json_object_get(reply->json, "interval_ms")),
    };
    return reply->status == 200 && grant->term > 0 && grant->generation >= grant->term &&
           grant->interval_ms > 0 && grant->ttl_ms >= grant->interval_ms &&
           grant->ttl_ms < INT64_MAX / 1000;
}

static void attempt_ended(void *context, const struct tenure_reply *reply)
{
    static const struct tenure_reply no_lease = { .error = "no answer: the reply holds no lease" };
    struct tenure_leaser *leaser = context;
    struct tenure_lease grant;
    bool granted = read_grant(reply, &grant);
    leaser->attempt = NULL;
    /* A process that stalled past its deadline hears of that even if this reply ends the lapse. */
    announce(leaser);

    pthread_mutex_lock(&leaser->lock);
    struct lease_tracker *tracker = &leaser->tracker;
    double random = erand48(leaser->seed);
    if (granted)
        lease_tracker_granted(
            tracker, &grant, tenure_now_ms(),
            client_place_renewal(leaser->client, tracker->attempt_ms, grant.interval_ms, random));
    else
        lease_tracker_failed(tracker, reply->code, tenure_now_ms(), random);
    pthread_mutex_unlock(&leaser->lock);

    announce(leaser);
    const struct tenure_leaser_options *options = &leaser->options;
    struct tenure_lease lease = tenure_leaser_lease(leaser);
    if (granted && options->renewed)
        options->renewed(options->context, &lease);
    if (!granted && options->failed)
        options->failed(options->context, reply->status / 100 == 2 ? &no_lease : reply);
}

/* NULL when out of memory. */
static json_t *request_body(const struct tenure_leaser *leaser, int64_t generation)
{
    if (generation == 0)
        return json_pack("{sO*}", "holder", leaser->holder);
    return json_pack("{sO* sI}", "holder", leaser->holder, "lease_gen", (json_int_t)generation);
}

static void attempt_if_due(struct tenure_leaser *leaser)
{
    static const struct tenure_reply out_of_memory = { .unsent = true, .error = "out of memory" };
    pthread_mutex_lock(&leaser->lock);
    int64_t timeout_ms = lease_tracker_attempt(&leaser->tracker, tenure_now_ms());
    int64_t generation_to_send = leaser->tracker.generation_to_send;
    tenure_client_set_token(leaser->client, leaser->token);
    pthread_mutex_unlock(&leaser->lock);
    if (timeout_ms == 0)
        return;

    json_auto_t *body = request_body(leaser, generation_to_send);
    struct tenure_request request = {
        .path = leaser->lease_path,
        .json = body,
        .timeout_ms = timeout_ms,
        .done = attempt_ended,
        .context = leaser,
    };
    leaser->attempt = body ? tenure_client_send(leaser->client, &request) : NULL;
    if (!leaser->attempt)
        attempt_ended(leaser, &out_of_memory);
}

void tenure_leaser_step(struct tenure_leaser *leaser)
{
    tenure_client_step(leaser->client);
    announce(leaser);
    attempt_if_due(leaser);

    pthread_mutex_lock(&leaser->lock);
    waiter_wake_at(&leaser->waiter, lease_tracker_due_ms(&leaser->tracker));
    pthread_mutex_unlock(&leaser->lock);
}

void tenure_leaser_lend(struct tenure_leaser *leaser, struct tenure_client *heartbeats)
{
    client_lend(leaser->client, heartbeats);
}

int tenure_leaser_fd(const struct tenure_leaser *leaser)
{
    return leaser->waiter.fd;
}

static bool is_stopped(struct tenure_leaser *leaser)
{
    pthread_mutex_lock(&leaser->lock);
    bool stopped = leaser->tracker.stopped;
    pthread_mutex_unlock(&leaser->lock);
    return stopped;
}

static void *run_thread(void *argument)
{
    struct tenure_leaser *leaser = argument;
    /* The check follows the step, which could otherwise clear the wake-up that halt sets. */
    while (!is_stopped(leaser)) {
        waiter_sleep(leaser->waiter.fd, -1);
        tenure_leaser_step(leaser);
    }
    return NULL;
}

bool tenure_leaser_start_thread(struct tenure_leaser *leaser)
{
    if (leaser->threaded)
        return true;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&leaser->thread, NULL, run_thread, leaser);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    leaser->threaded = failure == 0;
    return leaser->threaded;
}

/* Afterwards only the calling thread drives the leaser, and nobody is called back. */
static void halt(struct tenure_leaser *leaser)
{
    pthread_mutex_lock(&leaser->lock);
    leaser->tracker.stopped = true;
    leaser->tracker.announced_term = 0;
    waiter_wake_at(&leaser->waiter, 0);
    pthread_mutex_unlock(&leaser->lock);
    if (leaser->threaded)
        pthread_join(leaser->thread, NULL);
    leaser->threaded = false;
    leaser->options = (struct tenure_leaser_options){ 0 };
}

/* An attempt made without a live lease may begin a term, and only its reply names that term. */
static void settle_attempt(struct tenure_leaser *leaser)
{
    int64_t until_ms = tenure_now_ms() + STOP_STEP_MS, now_ms;
    while (leaser->attempt && (now_ms = tenure_now_ms()) < until_ms &&
           now_ms >= leaser->tracker.deadline_ms) {
        waiter_sleep(tenure_client_fd(leaser->client), (int)(until_ms - now_ms));
        tenure_client_step(leaser->client);
    }
    tenure_call_cancel(leaser->attempt);
    leaser->attempt = NULL;
}

bool tenure_leaser_stop(struct tenure_leaser *leaser)
{
    halt(leaser);
    settle_attempt(leaser);

    pthread_mutex_lock(&leaser->lock);
    int64_t generation = leaser->tracker.lease.generation;
    tenure_client_set_token(leaser->client, leaser->token);
    pthread_mutex_unlock(&leaser->lock);

    json_auto_t *body = request_body(leaser, generation);
    struct tenure_request request = { .path = leaser->release_path,
                                      .json = body,
                                      .timeout_ms = STOP_STEP_MS };
    return generation != 0 && body && tenure_client_call(leaser->client, &request, NULL);
}

static bool name_host(struct tenure_leaser *leaser, const char *id, const char *holder, char *error)
{
    if (!id || strspn(id, ALPHANUMERIC) == 0 || id[strspn(id, ALPHANUMERIC "._-")] != '\0' ||
        strlen(id) > ID_MAX) {
        snprintf(error, TENURE_ERROR_SIZE,
                 "the agent id must be a letter or digit, then up to %d of those or . _ -",
                 ID_MAX - 1);
        return false;
    }
    if (holder && !(leaser->holder = json_string(holder))) {
        snprintf(error, TENURE_ERROR_SIZE, "the holder is not UTF-8 text");
        return false;
    }
    snprintf(leaser->lease_path, PATH_SIZE, "/v1/agents/%s/lease", id);
    snprintf(leaser->release_path, PATH_SIZE, "/v1/agents/%s/lease/release", id);
    return true;
}

static bool set_up(struct tenure_leaser *leaser, const struct tenure_leaser_options *options,
                   char *error)
{
    leaser->client = tenure_client_new(&options->endpoint, error);
    if (!leaser->client || !name_host(leaser, options->agent_id, options->holder, error))
        return false;
    if (!waiter_open(&leaser->waiter) ||
        !waiter_watch(&leaser->waiter, tenure_client_fd(leaser->client), EPOLLIN) ||
        getrandom(leaser->seed, sizeof leaser->seed, 0) < 0) {
        snprintf(error, TENURE_ERROR_SIZE, "cannot set up the leaser: %s", strerror(errno));
        return false;
    }
    endpoint_copy_token(leaser->token, options->endpoint.token);
    waiter_wake_at(&leaser->waiter, lease_tracker_due_ms(&leaser->tracker));
    return true;
}

struct tenure_leaser *tenure_leaser_new(const struct tenure_leaser_options *options,
                                        char error[TENURE_ERROR_SIZE])
{
    struct tenure_leaser *leaser = malloc(sizeof *leaser);
    if (!leaser) {
        snprintf(error, TENURE_ERROR_SIZE, "out of memory");
        return NULL;
    }
    *leaser = (struct tenure_leaser){
        .options = *options,
        .waiter = { -1, -1 },
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .tracker = lease_tracker_start(tenure_now_ms()),
    };
    if (set_up(leaser, options, error))
        return leaser;
    tenure_leaser_free(leaser);
    return NULL;
}

void tenure_leaser_free(struct tenure_leaser *leaser)
{
    if (!leaser)
        return;
    halt(leaser);
    tenure_client_free(leaser->client);
    waiter_close(&leaser->waiter);
    json_decref(leaser->holder);
    pthread_mutex_destroy(&leaser->lock);
    free(leaser);
}

struct tenure_lease tenure_leaser_lease(struct tenure_leaser *leaser)
{
    pthread_mutex_lock(&leaser->lock);
    struct tenure_lease lease = leaser->tracker.lease;
    lease.may_act = lease_tracker_may_act(&leaser->tracker, tenure_now_ms());
    pthread_mutex_unlock(&leaser->lock);
    return lease;
}

bool tenure_may_act(struct tenure_leaser *leaser, int64_t *generation)
{
    struct tenure_lease lease = tenure_leaser_lease(leaser);
    if (lease.may_act && generation)
        *generation = lease.generation;
    return lease.may_act;
}

void tenure_leaser_note_generation(struct tenure_leaser *leaser, int64_t term, int64_t generation)
{
    pthread_mutex_lock(&leaser->lock);
    lease_tracker_note_generation(&leaser->tracker, term, generation);
    pthread_mutex_unlock(&leaser->lock);
}

bool tenure_leaser_set_token(struct tenure_leaser *leaser, const char *token)
{
    pthread_mutex_lock(&leaser->lock);
    bool valid = endpoint_copy_token(leaser->token, token);
    pthread_mutex_unlock(&leaser->lock);
    return valid;
}
