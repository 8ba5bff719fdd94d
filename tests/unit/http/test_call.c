/* What call.h promises a handler, on a real server whose loop the test turns by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <arpa/inet.h>
#include <cmocka.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "http/limits.h"
#include "http/replies.h"
#include "http/server.h"

enum { PATIENCE_MS = 30000, LONG_IDLE_MS = 600000, SHORT_IDLE_MS = 50 };

#define GET "GET /held HTTP/1.1\r\n\r\n"

#define RUN_UNTIL(condition)                                                         \
    for (int64_t until_ms = monotonic_ms() + PATIENCE_MS; !(condition); turn_loop()) \
    assert_true(monotonic_ms() < until_ms)

static struct {
    struct event_base *base;
    struct http_server *server;
    int client;
    GString *received;
    bool closed;
    struct call *call; /* the last that arrived, until the test takes it */
    int hangups, destroyed;
} rig;

static void turn_loop(void)
{
    event_base_loop(rig.base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

static void count(void *counter)
{
    ++*(int *)counter;
}

static void hold(struct call *call, G_GNUC_UNUSED void *context)
{
    assert_null(rig.call);
    call_set_data(call, &rig.destroyed, count);
    rig.call = call;
}

static void open_rig(int64_t idle_ms)
{
    struct http_options options = { .listen = "127.0.0.1:0", .idle_ms = idle_ms, .handle = hold };
    struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    char *error = NULL;

    memset(&rig, 0, sizeof rig);
    rig.base = event_base_new();
    rig.received = g_string_new(NULL);
    rig.server = http_server_open(rig.base, &options, &error);
    assert_non_null(rig.server);
    address.sin_port = htons(strtol(strrchr(http_server_url(rig.server), ':') + 1, NULL, 10));
    rig.client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(rig.client, (struct sockaddr *)&address, sizeof address), 0);
}

static int set_up(G_GNUC_UNUSED void **state)
{
    open_rig(LONG_IDLE_MS);
    return 0;
}

static int set_up_impatient(G_GNUC_UNUSED void **state)
{
    open_rig(SHORT_IDLE_MS);
    return 0;
}

static int tear_down(G_GNUC_UNUSED void **state)
{
    close(rig.client);
    g_clear_pointer(&rig.server, http_server_close);
    event_base_free(rig.base);
    g_string_free(rig.received, TRUE);
    return 0;
}

static void say(const char *text)
{
    assert_int_equal(send(rig.client, text, strlen(text), 0), strlen(text));
}

static const char *hear(void)
{
    char buffer[65536];
    ssize_t size = recv(rig.client, buffer, sizeof buffer, MSG_DONTWAIT);

    if (size > 0)
        g_string_append_len(rig.received, buffer, size);
    else if (size == 0 || errno != EAGAIN)
        rig.closed = true;
    return rig.received->str;
}

static bool hears_close(void)
{
    hear();
    return rig.closed;
}

static struct call *ask(const char *request)
{
    say(request);
    RUN_UNTIL(rig.call);
    return g_steal_pointer(&rig.call);
}

static void hang_up(void)
{
    close(rig.client);
    rig.client = -1;
}

static void a_call_outlives_its_client(G_GNUC_UNUSED void **state)
{
    struct call *call = ask("POST /a?b=c HTTP/1.1\r\nName: kept\r\nContent-Length: 2\r\n\r\n{}");
    size_t size;

    call_watch(call, count, &rig.hangups);
    hang_up();
    RUN_UNTIL(rig.hangups == 1);
    assert_int_equal(http_server_connections(rig.server), 0);
    assert_string_equal(call_header(call, "name"), "kept");
    assert_memory_equal(call_body(call, &size), "{}", 2);
    assert_int_equal(rig.destroyed, 0);
    call_trust(call);
    call_fail(call, 503, "late", "nobody hears this");
    assert_int_equal(rig.destroyed, 1);
}

static void end_stream(void *call)
{
    call_stream_end(call);
}

static void the_hangup_callback_may_finish_the_call(G_GNUC_UNUSED void **state)
{
    const struct linger reset = { .l_onoff = 1 };
    struct call *call = ask(GET);

    call_watch(call, end_stream, call);
    call_stream_start(call);
    setsockopt(rig.client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    hang_up();
    RUN_UNTIL(rig.destroyed == 1);
}

static void a_watch_set_after_the_hangup_fires_from_the_loop(G_GNUC_UNUSED void **state)
{
    struct call *call = ask(GET);

    call_stream_start(call);
    setsockopt(rig.client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1 }, sizeof(struct linger));
    hang_up();
    RUN_UNTIL(http_server_connections(rig.server) == 0);
    call_watch(call, count, &rig.hangups);
    assert_int_equal(rig.hangups, 0);
    RUN_UNTIL(rig.hangups == 1);
    call_stream_send(call, "1", "name", "dropped");
    call_stream_end(call);
}

static void a_request_behind_a_held_one_waits_its_turn(G_GNUC_UNUSED void **state)
{
    struct call *call = ask(GET);

    call_watch(call, count, &rig.hangups);
    say("PATCH /second HTTP/1.1\r\n\r\n");
    turn_loop();
    assert_null(rig.call);
    call_reply_json(call, 200, json_pack("{sf}", "cpu", 0.1));
    call = ask("");
    assert_string_equal(call_method(call), "PATCH");
    call_reply(call, 204, NULL, NULL, 0);
    RUN_UNTIL(strstr(hear(), "\r\n\r\n{\"cpu\":0.1}\nHTTP/1.1 204"));
    assert_int_equal(rig.hangups, 0);
}

static void a_forgotten_request_still_gets_the_close_that_it_asked_for(G_GNUC_UNUSED void **state)
{
    struct call *call = ask("GET /a?b=c HTTP/1.1\r\nConnection: close\r\nName: x\r\n\r\n");

    call_forget_request(call);
    assert_null(call_header(call, "Name"));
    call_reply(call, 200, "text/plain", "done", 4);
    RUN_UNTIL(hears_close());
    assert_true(g_str_has_suffix(rig.received->str, "done"));
}

static void events_are_framed_as_chunks(G_GNUC_UNUSED void **state)
{
    struct call *call = ask(GET);

    call_stream_start(call);
    RUN_UNTIL(strstr(hear(), "text/event-stream"));
    assert_non_null(strstr(hear(), "\r\nX-Accel-Buffering: no\r\n"));
    call_stream_send(call, "7", "exit", "{}");
    RUN_UNTIL(g_str_has_suffix(hear(), "1c\r\nid: 7\nevent: exit\ndata: {}\n\n\r\n"));
    call_stream_end(call);
    RUN_UNTIL(g_str_has_suffix(hear(), "\r\n0\r\n\r\n"));
    call_reply(ask(GET), 204, NULL, NULL, 0);
}

static void an_old_client_gets_events_without_chunks(G_GNUC_UNUSED void **state)
{
    struct call *call = ask("GET / HTTP/1.0\r\n\r\n");

    call_stream_start(call);
    call_stream_send(call, NULL, NULL, "a");
    RUN_UNTIL(g_str_has_suffix(hear(), "\r\n\r\ndata: a\n\n"));
    call_stream_end(call);
    RUN_UNTIL(hears_close());
}

static void a_subscriber_that_stops_reading_is_dropped(G_GNUC_UNUSED void **state)
{
    enum { EVENT_BYTES = 65536 };
    g_autofree char *data = g_strnfill(EVENT_BYTES, 'x');
    struct call *call = ask(GET);

    call_watch(call, count, &rig.hangups);
    call_stream_start(call);
    while (rig.hangups == 0) {
        call_stream_send(call, NULL, NULL, data);
        assert_int_equal(rig.hangups, 0);
        assert_in_range(call_stream_backlog(call), 1,
                        HTTP_MAX_STREAM_BACKLOG_BYTES + 2 * EVENT_BYTES);
        turn_loop();
    }
    call_stream_end(call);
}

static void the_idle_timeout_spares_a_held_call(G_GNUC_UNUSED void **state)
{
    struct call *call = ask(GET);
    int64_t began_ms = monotonic_ms();

    call_watch(call, count, &rig.hangups);
    RUN_UNTIL(monotonic_ms() - began_ms > 3 * SHORT_IDLE_MS);
    assert_int_equal(rig.hangups, 0);
    call_reply(call, 200, "text/plain", "late", 4);
    RUN_UNTIL(hears_close());
    assert_true(g_str_has_suffix(rig.received->str, "late"));
}

static void a_clients_bytes_break_neither_json_nor_headers(G_GNUC_UNUSED void **state)
{
    struct call *call = ask(GET);

    call_add_header(call, "Echo", "a\r\n Injected: 1");
    call_fail(call, 400, "code", "bad %s", "\xFF\"");
    RUN_UNTIL(g_str_has_suffix(hear(), "{\"error\":\"bad \xEF\xBF\xBD\\\"\",\"code\":\"code\"}\n"));
    assert_null(strstr(rig.received->str, "Injected"));
}

static void closing_sends_the_replies_already_made(G_GNUC_UNUSED void **state)
{
    call_reply(ask(GET), 503, "text/plain", "goodbye", 7);
    g_clear_pointer(&rig.server, http_server_close);
    RUN_UNTIL(g_str_has_suffix(hear(), "goodbye"));
}

static bool refusal_has_retry_after(int status)
{
    g_autoptr(GString) reply = reply_refusal(status);

    return strstr(reply->str, "\r\nRetry-After: 1\r\n") != NULL;
}

static void only_overload_says_when_to_try_again(G_GNUC_UNUSED void **state)
{
    assert_true(refusal_has_retry_after(503));
    assert_false(refusal_has_retry_after(413));
}

static void a_port_in_use_is_named(G_GNUC_UNUSED void **state)
{
    struct http_options options = { .listen = http_server_url(rig.server) + strlen("http://") };
    g_autofree char *error = NULL;

    assert_null(http_server_open(rig.base, &options, &error));
    assert_non_null(strstr(error, options.listen));
    assert_non_null(strstr(error, "in use"));
}

static void replies_are_not_held_back_for_an_ack(G_GNUC_UNUSED void **state)
{
    int accepted = dup(rig.client); /* the lowest free descriptor, which accept will take */
    int no_delay = 0;
    socklen_t size = sizeof no_delay;

    close(accepted);
    RUN_UNTIL(http_server_connections(rig.server) == 1);
    assert_int_equal(getsockopt(accepted, IPPROTO_TCP, TCP_NODELAY, &no_delay, &size), 0);
    assert_true(no_delay);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_call_outlives_its_client),
        TEST(the_hangup_callback_may_finish_the_call),
        TEST(a_watch_set_after_the_hangup_fires_from_the_loop),
        TEST(a_request_behind_a_held_one_waits_its_turn),
        TEST(a_forgotten_request_still_gets_the_close_that_it_asked_for),
        TEST(events_are_framed_as_chunks),
        TEST(an_old_client_gets_events_without_chunks),
        TEST(a_subscriber_that_stops_reading_is_dropped),
        cmocka_unit_test_setup_teardown(the_idle_timeout_spares_a_held_call, set_up_impatient,
                                        tear_down),
        TEST(a_clients_bytes_break_neither_json_nor_headers),
        TEST(closing_sends_the_replies_already_made),
        TEST(replies_are_not_held_back_for_an_ack),
        TEST(only_overload_says_when_to_try_again),
        TEST(a_port_in_use_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
