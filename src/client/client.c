/* libtenure's HTTP client, which never blocks and moves on to another controller when one fails. It
 * drives libcurl's multi interface from one descriptor, and chooses the controller for each call.
 * libcurl's callbacks only take notes; the caller's run afterwards, so they may send and cancel. */
#include <tenure/client.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "client/lending.h"
#include "client/loan.h"
#include "client/transfer.h"
#include "client/waiter.h"

enum { DEFAULT_TIMEOUT_MS = 30000, CONNECT_MAX_MS = 10000, EVENTS_PER_STEP = 64 };
enum { DEFAULT_IDLE_SECONDS = 118 }; /* a controller allows 120 */

/* Kept connections. libcurl cannot drop its idle ones on demand, so they live in a share that is
 * replaced, and that goes when its last call ends. Two threads must not use a share at once, so
 * one is lent whole, and only while it has no call. */
struct connection_cache {
    CURLSH *share;
    int users;
};

struct tenure_call {
    TAILQ_ENTRY(tenure_call) link;
    struct tenure_client *client;
    struct tenure_request request; /* only its callbacks and timeout stay valid */
    struct transfer transfer;
    struct connection_cache *cache;
    size_t url, tries;
    int64_t deadline_ms;
    bool ended;
    CURLcode result;
};

struct tenure_client {
    struct endpoint endpoint;
    size_t url;
    CURLM *multi;
    int64_t curl_due_ms;
    struct connection_cache *cache; /* NULL until it is needed */
    long idle_seconds;
    struct waiter waiter;
    TAILQ_HEAD(, tenure_call) calls;

    struct tenure_client *lender; /* itself if it lends; NULL if it neither lends nor borrows */
    pthread_mutex_t loan_lock;    /* never held across I/O */
    struct loan loan;
};

static void cache_leave(struct connection_cache *cache)
{
    if (cache && --cache->users == 0) {
        curl_share_cleanup(cache->share);
        free(cache);
    }
}

static enum loan_side side_of(const struct tenure_client *client)
{
    return client->lender == client ? LOAN_LENDER : LOAN_BORROWER;
}

static void begin_calling(struct tenure_client *client)
{
    struct tenure_client *lender = client->lender;
    pthread_mutex_lock(&lender->loan_lock);
    client->cache = loan_begin(&lender->loan, side_of(client), client->cache, tenure_now_ms());
    pthread_mutex_unlock(&lender->loan_lock);
}

static void end_calling(struct tenure_client *client)
{
    struct tenure_client *lender = client->lender;
    void *held = client->cache;
    pthread_mutex_lock(&lender->loan_lock);
    struct connection_cache *spare = loan_end(&lender->loan, side_of(client), &held);
    pthread_mutex_unlock(&lender->loan_lock);
    client->cache = held;
    cache_leave(spare);
}

static struct connection_cache *cache_join(struct tenure_client *client)
{
    if (client->lender && TAILQ_EMPTY(&client->calls))
        begin_calling(client);
    if (!client->cache) {
        client->cache = malloc(sizeof *client->cache);
        if (!client->cache)
            return NULL;
        *client->cache = (struct connection_cache){ .share = curl_share_init(), .users = 1 };
        curl_share_setopt(client->cache->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    }
    client->cache->users++;
    return client->cache;
}

static int note_socket(CURL *easy, curl_socket_t fd, int what, void *argument, void *unused)
{
    (void)easy;
    (void)unused;
    struct tenure_client *client = argument;
    /* If this fails the call times out, whereas an error would abort every call. */
    waiter_watch(&client->waiter, fd,
                 (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

static int note_timer(CURLM *multi, long delay_ms, void *argument)
{
    (void)multi;
    struct tenure_client *client = argument;
    client->curl_due_ms = delay_ms < 0 ? WAITER_NEVER : tenure_now_ms() + delay_ms;
    return 0;
}

static void set_timer(struct tenure_client *client)
{
    int64_t due_ms = client->curl_due_ms;
    struct tenure_call *call;
    TAILQ_FOREACH (call, &client->calls, link)
        due_ms = MIN(due_ms, call->deadline_ms);
    waiter_wake_at(&client->waiter, due_ms);
}

/* Each controller not yet tried gets a share of the time left to accept a connection. */
static bool dial(struct tenure_call *call)
{
    struct tenure_client *client = call->client;
    int64_t untried = (int64_t)(client->endpoint.url_count - call->tries++);
    int64_t connect_ms = (call->deadline_ms - tenure_now_ms()) / untried;
    return transfer_aim(&call->transfer, &client->endpoint.urls[call->url],
                        MAX(1, MIN(connect_ms, CONNECT_MAX_MS))) &&
           curl_multi_add_handle(client->multi, call->transfer.easy) == CURLM_OK;
}

/* Several calls may fail on one controller; only the first moves the client on. */
static size_t move_on_from(struct tenure_client *client, size_t url)
{
    size_t next = (url + 1) % client->endpoint.url_count;
    if (client->url == url)
        client->url = next;
    return next;
}

static void note_end(struct tenure_call *call, CURLcode result)
{
    struct tenure_client *client = call->client;
    curl_multi_remove_handle(client->multi, call->transfer.easy);
    if (result != CURLE_OK && !call->transfer.sent && call->tries < client->endpoint.url_count) {
        call->url = move_on_from(client, call->url);
        if (dial(call))
            return;
    }
    call->ended = true;
    call->result = result;
}

static void run_curl(struct tenure_client *client)
{
    struct epoll_event events[EVENTS_PER_STEP];
    int count = epoll_wait(client->waiter.fd, events, EVENTS_PER_STEP, 0), unused;
    for (int i = 0; i < count; i++)
        if (events[i].data.fd != client->waiter.timer_fd)
            curl_multi_socket_action(client->multi, events[i].data.fd, 0, &unused);
    if (tenure_now_ms() >= client->curl_due_ms) {
        curl_multi_socket_action(client->multi, CURL_SOCKET_TIMEOUT, 0, &unused);
        /* libcurl does not repeat a timer that was woken a fraction early, so ask. */
        long delay_ms = -1;
        curl_multi_timeout(client->multi, &delay_ms);
        note_timer(client->multi, delay_ms, client);
    }
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &unused));) {
        char *call;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        note_end((struct tenure_call *)call, message->data.result);
    }
}

static void pass_piece(struct tenure_call *call)
{
    size_t size;
    char *piece = transfer_take(&call->transfer, &size);
    call->deadline_ms = tenure_now_ms() + call->request.timeout_ms;
    call->request.stream(call->request.context, piece, size);
    free(piece);
}

static void finish(struct tenure_call *call)
{
    struct tenure_client *client = call->client;
    struct tenure_request request = call->request;
    struct tenure_reply reply = { 0 };
    transfer_judge(&call->transfer, call->ended ? call->result : CURLE_OPERATION_TIMEDOUT,
                   client->endpoint.urls[call->url].text, &reply);
    if (reply.status == 0 && call->cache == client->cache)
        tenure_client_redial(client);
    if (reply.status == 0 || strcmp(reply.code, "store_unavailable") == 0 ||
        strcmp(reply.code, "outcome_unknown") == 0 || strcmp(reply.code, "overloaded") == 0)
        move_on_from(client, call->url);
    tenure_call_cancel(call);
    if (request.done)
        request.done(request.context, &reply);
    tenure_reply_free(&reply);
}

/* Makes one callback, which may change the list of calls. False if none is due. */
static bool call_back(struct tenure_client *client, int64_t now_ms)
{
    struct tenure_call *call;
    TAILQ_FOREACH (call, &client->calls, link) {
        if (transfer_has_piece(&call->transfer)) {
            pass_piece(call);
            return true;
        }
        if (call->ended || now_ms >= call->deadline_ms) {
            finish(call);
            return true;
        }
    }
    return false;
}

void tenure_client_step(struct tenure_client *client)
{
    int64_t now_ms = tenure_now_ms();
    run_curl(client);
    while (call_back(client, now_ms))
        continue;
    set_timer(client);
}

struct tenure_call *tenure_client_send(struct tenure_client *client,
                                       const struct tenure_request *request)
{
    struct tenure_call *call = malloc(sizeof *call);
    if (!call)
        return NULL;
    *call = (struct tenure_call){
        .client = client, .request = *request, .cache = cache_join(client), .url = client->url
    };
    if (request->timeout_ms <= 0)
        call->request.timeout_ms = DEFAULT_TIMEOUT_MS;
    call->deadline_ms = tenure_now_ms() + call->request.timeout_ms;
    TAILQ_INSERT_TAIL(&client->calls, call, link);

    if (!call->cache || !transfer_open(&call->transfer, &client->endpoint, request) ||
        curl_easy_setopt(call->transfer.easy, CURLOPT_SHARE, call->cache->share) != CURLE_OK ||
        curl_easy_setopt(call->transfer.easy, CURLOPT_MAXAGE_CONN, client->idle_seconds) !=
            CURLE_OK ||
        curl_easy_setopt(call->transfer.easy, CURLOPT_PRIVATE, call) != CURLE_OK || !dial(call)) {
        tenure_call_cancel(call);
        return NULL;
    }
    set_timer(client);
    return call;
}

void tenure_call_cancel(struct tenure_call *call)
{
    if (!call)
        return;
    struct tenure_client *client = call->client;
    TAILQ_REMOVE(&client->calls, call, link);
    curl_multi_remove_handle(client->multi, call->transfer.easy);
    transfer_close(&call->transfer);
    cache_leave(call->cache);
    free(call);
    if (client->lender && TAILQ_EMPTY(&client->calls))
        end_calling(client);
}

struct tenure_client *tenure_client_new(const struct tenure_endpoint *endpoint,
                                        char error[TENURE_ERROR_SIZE])
{
    struct tenure_client *client = calloc(1, sizeof *client);
    snprintf(error, TENURE_ERROR_SIZE, "out of memory");
    if (!client)
        return NULL;
    TAILQ_INIT(&client->calls);
    pthread_mutex_init(&client->loan_lock, NULL);
    client->idle_seconds = DEFAULT_IDLE_SECONDS;
    client->curl_due_ms = WAITER_NEVER;
    curl_global_init(CURL_GLOBAL_DEFAULT);
    client->multi = curl_multi_init();
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, note_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, note_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);

    if (!waiter_open(&client->waiter))
        snprintf(error, TENURE_ERROR_SIZE, "cannot make a timer: %s", strerror(errno));
    else if (client->multi && endpoint_read(&client->endpoint, endpoint, error))
        return client;
    tenure_client_free(client);
    return NULL;
}

void tenure_client_free(struct tenure_client *client)
{
    if (!client)
        return;
    for (struct tenure_call *call = TAILQ_FIRST(&client->calls), *next; call; call = next) {
        next = TAILQ_NEXT(call, link);
        tenure_call_cancel(call);
    }
    cache_leave(client->cache);
    cache_leave(client->loan.idle);
    cache_leave(client->loan.returned);
    pthread_mutex_destroy(&client->loan_lock);
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    waiter_close(&client->waiter);
    free(client->endpoint.ca_file);
    free(client);
}

bool tenure_client_set_token(struct tenure_client *client, const char *token)
{
    return endpoint_copy_token(client->endpoint.token, token);
}

const char *tenure_client_url(const struct tenure_client *client)
{
    return client->endpoint.urls[client->url].text;
}

const struct endpoint *endpoint_of(const struct tenure_client *client, size_t *url)
{
    *url = client->url;
    return &client->endpoint;
}

void tenure_client_redial(struct tenure_client *client)
{
    cache_leave(client->cache);
    client->cache = NULL;
}

void tenure_client_set_idle_limit(struct tenure_client *client, int64_t idle_ms)
{
    client->idle_seconds = (long)MAX(1, MIN(idle_ms / 1000, DEFAULT_IDLE_SECONDS));
}

void client_lend(struct tenure_client *lender, struct tenure_client *borrower)
{
    lender->lender = borrower->lender = lender;
}

double client_place_renewal(struct tenure_client *client, int64_t sent_ms, int64_t interval_ms,
                            double random)
{
    pthread_mutex_lock(&client->loan_lock);
    double placed = loan_place_renewal(&client->loan, sent_ms, interval_ms, random);
    pthread_mutex_unlock(&client->loan_lock);
    return placed;
}

int tenure_client_fd(const struct tenure_client *client)
{
    return client->waiter.fd;
}
