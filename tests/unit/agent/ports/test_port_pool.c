#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "agent/ports/port_pool.h"

static void port_rests_from_when_it_was_last_held(void **state)
{
    (void)state;
    struct port_pool pool;
    port_pool_open(&pool, 80, 80, 100, NULL, 0);
    assert_int_equal(port_pool_take(&pool, "a", 0), 80);
    port_pool_hold(&pool, 80, 500);
    assert_int_equal(port_pool_take(&pool, "a", 599), 0);
    assert_int_equal(port_pool_take(&pool, "a", 600), 80);
    port_pool_close(&pool);
}

static void ports_are_given_in_turn_though_an_earlier_one_is_free(void **state)
{
    (void)state;
    struct port_pool pool;
    port_pool_open(&pool, 80, 82, 100, NULL, 0);
    for (int64_t turn = 0; turn < 6; turn++)
        assert_int_equal(port_pool_take(&pool, "a", 1000 * turn), 80 + turn % 3);
    port_pool_close(&pool);
}

static void reopened_pool_rests_what_was_taken_whatever_the_clock_says(void **state)
{
    (void)state;
    struct port_pool pool;
    port_pool_open(&pool, 80, 82, 100, NULL, 5000);
    port_pool_take(&pool, "a", 5000);
    port_pool_take(&pool, "a", 5000);
    json_auto_t *saved = port_pool_save(&pool, 5000);
    port_pool_close(&pool);

    port_pool_open(&pool, 81, 83, 100, saved, 7);
    assert_int_equal(port_pool_count_free(&pool, 106), 2);
    assert_int_equal(port_pool_count_free(&pool, 107), 3);
    assert_int_equal(port_pool_take(&pool, "a", 7), 82);
    port_pool_close(&pool);
}

static void busy_project_takes_back_its_own_and_leaves_half_for_others(void **state)
{
    (void)state;
    struct port_pool pool;
    port_pool_open(&pool, 1, 3000, 1000000, NULL, 0);
    int quiet = port_pool_take(&pool, "quiet", 0), in_use = port_pool_take(&pool, "busy", 0);
    int64_t taken_ms[3001] = { 0 }, now_ms = 1;
    for (; now_ms < 4000; now_ms++) {
        port_pool_hold(&pool, in_use, now_ms);
        int port = port_pool_take(&pool, "busy", now_ms);
        assert_true(port && port != quiet && port != in_use);
        assert_true(!taken_ms[port] || now_ms - taken_ms[port] >= 1500);
        taken_ms[port] = now_ms;
    }
    assert_int_equal(port_pool_count_free(&pool, now_ms), 1498);
    int port = port_pool_take(&pool, "quiet", now_ms);
    assert_true(port && port != quiet && !taken_ms[port]);
    port_pool_close(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(port_rests_from_when_it_was_last_held),
        cmocka_unit_test(ports_are_given_in_turn_though_an_earlier_one_is_free),
        cmocka_unit_test(reopened_pool_rests_what_was_taken_whatever_the_clock_says),
        cmocka_unit_test(busy_project_takes_back_its_own_and_leaves_half_for_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
