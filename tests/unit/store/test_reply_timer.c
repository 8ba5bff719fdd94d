#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "store/reply_timer.h"

enum { HOUR_MS = 3600000 };

static void count_call(evutil_socket_t fd, short what, void *calls)
{
    (void)fd, (void)what;
    ++*(int *)calls;
}

static struct event_base *base;
static struct reply_timer timer;
static int expiries;

static int set_up(void **state)
{
    (void)state;
    base = event_base_new();
    timer.event = evtimer_new(base, count_call, &expiries);
    expiries = 0;
    reply_timer_start(&timer, HOUR_MS);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    event_free(timer.event);
    event_base_free(base);
    return 0;
}

static int expiries_after_a_turn(void)
{
    event_base_loop(base, EVLOOP_NONBLOCK);
    return expiries;
}

static void silence_noticed_on_time_is_not_excused(void **state)
{
    (void)state;
    assert_false(reply_timer_put_off(&timer, false, timer.due_ms));
}

static void silence_noticed_late_is_excused_once(void **state)
{
    (void)state;
    assert_true(reply_timer_put_off(&timer, false, timer.due_ms + HOUR_MS));
    assert_int_equal(expiries_after_a_turn(), 0);
    assert_false(reply_timer_put_off(&timer, false, timer.due_ms + HOUR_MS + HOUR_MS));
}

static void unread_answer_earns_only_a_turn_of_the_loop(void **state)
{
    (void)state;
    for (int turn = 1; turn <= 3; turn++) {
        assert_true(reply_timer_put_off(&timer, true, timer.due_ms + HOUR_MS));
        assert_int_equal(expiries_after_a_turn(), turn);
    }
}

static void new_start_withdraws_an_expiry_of_the_same_turn(void **state)
{
    (void)state;
    event_active(timer.event, EV_TIMEOUT, 0);
    reply_timer_start(&timer, HOUR_MS);
    assert_int_equal(expiries_after_a_turn(), 0);
}

static void socket_is_ready_only_for_what_is_awaited(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct event *readable = event_new(base, ends[0], EV_READ, count_call, &expiries);
    struct event *writable = event_new(base, ends[0], EV_WRITE, count_call, &expiries);
    event_add(readable, NULL);
    assert_false(socket_is_ready(NULL) || socket_is_ready(readable) || socket_is_ready(writable));

    event_add(writable, NULL);
    assert_int_equal(write(ends[1], "x", 1), 1);
    assert_true(socket_is_ready(readable) && socket_is_ready(writable));
    event_free(readable);
    event_free(writable);
    close(ends[0]);
    close(ends[1]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(silence_noticed_on_time_is_not_excused),
        TEST(silence_noticed_late_is_excused_once),
        TEST(unread_answer_earns_only_a_turn_of_the_loop),
        TEST(new_start_withdraws_an_expiry_of_the_same_turn),
        TEST(socket_is_ready_only_for_what_is_awaited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
