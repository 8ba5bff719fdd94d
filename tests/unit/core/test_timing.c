#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "core/timing.h"

static void defaults_follow_from_the_interval(void **state)
{
    (void)state;
    struct timing timing = { .renew_interval_ms = 10000 };
    assert_null(timing_complete(&timing));
    assert_int_equal(timing.stale_after_ms, 30000);
    assert_int_equal(timing.detection_window_ms, 60500);

    struct timing fast = { .renew_interval_ms = 200 };
    assert_null(timing_complete(&fast));
    assert_int_equal(fast.tick_ms, 50);
}

static void ttl_of_three_intervals_is_the_least(void **state)
{
    (void)state;
    assert_null(timing_complete(&(struct timing){ 1000, 3000 }));
    g_autofree char *error = timing_complete(&(struct timing){ 1000, 2999 });
    assert_true(g_str_has_prefix(error, "--lease-ttl 2.999s is under three times"));
}

static void outage_of_ours_adds_nothing_to_the_fleet_clock(void **state)
{
    (void)state;
    struct timing timing = { .tick_ms = 500 };
    assert_int_equal(fleet_clock_step_ms(&timing, 1500), 1500);
    assert_int_equal(fleet_clock_step_ms(&timing, 1501), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_follow_from_the_interval),
        cmocka_unit_test(ttl_of_three_intervals_is_the_least),
        cmocka_unit_test(outage_of_ours_adds_nothing_to_the_fleet_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
