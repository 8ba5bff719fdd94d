#include "shim/restart.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static void the_policy_and_the_exit_code_decide(void **state)
{
    (void)state;
    assert_false(restart_is_wanted(NULL, 1));
    assert_false(restart_is_wanted("on_failure", 0));
    assert_true(restart_is_wanted("on_failure", 137));
    assert_true(restart_is_wanted("always", 0));
}

static void the_delay_doubles_from_a_second_to_a_minute(void **state)
{
    (void)state;
    const int64_t expected_s[] = { 1, 2, 4, 8, 16, 32, 60, 60 };
    int64_t delay_ms = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(expected_s); i++) {
        delay_ms = restart_delay_ms(delay_ms, 59999);
        assert_int_equal(delay_ms, 1000 * expected_s[i]);
    }
}

static void a_minute_of_running_resets_the_delay(void **state)
{
    (void)state;
    assert_int_equal(restart_delay_ms(60000, 60000), 1000);
}

static void kills_for_want_of_memory_are_read_from_the_cgroup(void **state)
{
    (void)state;
    g_autofree char *cgroup = g_dir_make_tmp(NULL, NULL);
    g_autofree char *events = g_build_filename(cgroup, "memory.events", NULL);
    assert_int_equal(restart_count_oom_kills(NULL), 0);
    assert_int_equal(restart_count_oom_kills(cgroup), 0);
    g_file_set_contents(events, "max 9\noom 4\noom_kill 3\noom_group_kill 0\n", -1, NULL);
    assert_int_equal(restart_count_oom_kills(cgroup), 3);
    unlink(events);
    rmdir(cgroup);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_policy_and_the_exit_code_decide),
        cmocka_unit_test(the_delay_doubles_from_a_second_to_a_minute),
        cmocka_unit_test(a_minute_of_running_resets_the_delay),
        cmocka_unit_test(kills_for_want_of_memory_are_read_from_the_cgroup),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
