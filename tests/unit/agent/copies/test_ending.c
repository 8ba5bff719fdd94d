/* From a shim's last report to an end_reason, and to who is blamed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "agent/copies/ending.h"

static void the_host_is_blamed_only_if_nothing_ran(void **state G_GNUC_UNUSED)
{
    for (enum shim_cause cause = CAUSE_EXITED; cause <= CAUSE_SHIM_LOST; cause++) {
        struct shim_report ending = { SHIM_ENDED, cause };
        assert_int_equal(ending_blame(&ending, false, false), BLAME_NOT_HOST);
        assert_int_not_equal(ending_blame(&ending, true, false), BLAME_HOST);
    }
    struct shim_report unrun = { SHIM_ENDED, CAUSE_START_FAILED, .nothing_ran = true };
    assert_int_equal(ending_blame(&unrun, false, false), BLAME_HOST);
}

static void a_sandbox_too_small_to_start_is_its_callers_mistake(void **state G_GNUC_UNUSED)
{
    struct shim_report unrun = { SHIM_ENDED, CAUSE_START_FAILED, .nothing_ran = true };
    assert_int_equal(ending_blame(&unrun, false, true), BLAME_NOT_HOST);
    assert_string_equal(ending_reason(&unrun, true), "start_failed");
}

static void a_failed_start_hook_is_tried_unless_it_blames_the_request(void **state G_GNUC_UNUSED)
{
    struct shim_report ending = { SHIM_ENDED, CAUSE_START_FAILED, 1 };
    assert_int_equal(ending_blame(&ending, true, false), BLAME_TEMPLATE_OR_REQUEST);
    ending.exit_code = 64;
    assert_int_equal(ending_blame(&ending, true, false), BLAME_NOT_HOST);
}

static void each_end_has_its_reason(void **state G_GNUC_UNUSED)
{
    static const struct {
        enum shim_cause cause;
        bool out_of_memory;
        const char *reason;
    } cases[] = {
        { CAUSE_EXITED, false, "exited" },       { CAUSE_EXITED, true, "out_of_memory" },
        { CAUSE_KILLED, true, "out_of_memory" }, { CAUSE_TTL, false, "ttl" },
        { CAUSE_SHIM_LOST, false, "host_lost" }, { CAUSE_START_TIMED_OUT, false, "start_failed" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct shim_report ending = { SHIM_ENDED, cases[i].cause };
        assert_string_equal(ending_reason(&ending, cases[i].out_of_memory), cases[i].reason);
    }
    assert_null(ending_reason(&(struct shim_report){ SHIM_ENDED, CAUSE_STOPPED }, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_is_blamed_only_if_nothing_ran),
        cmocka_unit_test(a_sandbox_too_small_to_start_is_its_callers_mistake),
        cmocka_unit_test(a_failed_start_hook_is_tried_unless_it_blames_the_request),
        cmocka_unit_test(each_end_has_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
