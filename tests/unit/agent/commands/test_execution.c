/* From a shim's report to a command's result. The reports are made up, and nothing is run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "agent/commands/execution.h"
#include "base/clock.h"
#include "base/json.h"

static json_t *result_of(const char *kind, struct shim_report report, bool timed_out)
{
    struct execution execution;
    execution_init(&execution, kind);
    execution.call->report = report;
    execution.call->timed_out = timed_out;
    json_t *result = execution_result(&execution);
    execution_clear(&execution);
    return result;
}

static void each_failure_has_its_code(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *kind;
        struct shim_report report;
        const char *code;
    } cases[] = {
        { "exec", { SHIM_ENDED, CAUSE_NOT_RUNNING }, "not_running" },
        { "exec", { SHIM_ENDED, CAUSE_BUSY }, "command_failed" },
        { "exec", { 0 }, "not_running" },
        { "get_file", { SHIM_ENDED, CAUSE_EXITED, 101 }, "not_found" },
        { "put_file", { SHIM_ENDED, CAUSE_EXITED, 102 }, "bad_path" },
        { "get_file", { SHIM_ENDED, CAUSE_EXITED, 103 }, "too_large" },
        { "pause", { SHIM_RUNNING }, "command_failed" },
        { "resume", { SHIM_PAUSED }, "command_failed" },
        { "resume", { SHIM_ENDED }, "not_running" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *result = result_of(cases[i].kind, cases[i].report, false);
        assert_string_equal(field_text(result, "code"), cases[i].code);
    }
}

static void a_timeout_is_an_exit_for_an_exec_and_an_error_for_a_file(void **state G_GNUC_UNUSED)
{
    json_auto_t *exec = result_of("exec", (struct shim_report){ 0 }, true);
    assert_int_equal(field_integer(exec, "exit_code"), 137);
    assert_true(field_flag(exec, "timed_out"));
    json_auto_t *file = result_of("get_file", (struct shim_report){ 0 }, true);
    assert_string_equal(field_text(file, "code"), "command_failed");
}

static void a_kind_from_a_later_controller_is_unsupported(void **state G_GNUC_UNUSED)
{
    struct execution execution;
    execution_init(&execution, "teleport");
    execution_start(&execution, NULL, NULL, NULL);
    assert_true(execution_is_done(&execution, NULL));
    json_auto_t *result = execution_result(&execution);
    assert_string_equal(field_text(result, "code"), "unsupported");
    execution_clear(&execution);
}

static void a_pause_is_answered_only_once_the_controller_has_the_status(void **state G_GNUC_UNUSED)
{
    struct execution execution;
    execution_init(&execution, "pause");
    execution.started_ms = monotonic_ms();
    execution.call->report.phase = SHIM_PAUSED;
    struct copy copy = { .facts = { ROW_RUNNING, COPY_PAUSED } };
    assert_false(execution_is_done(&execution, &copy));
    copy.facts.row = ROW_PAUSED;
    assert_true(execution_is_done(&execution, &copy));
    copy.facts.row = ROW_STOPPING; /* it never will */
    assert_true(execution_is_done(&execution, &copy));
    execution_clear(&execution);
}

static void a_confirm_waits_until_the_shim_has_the_lifetime(void **state G_GNUC_UNUSED)
{
    struct copy copy = { .facts = { ROW_RUNNING, COPY_RUNNING }, .ttl_ms = 9000 };
    struct execution execution;
    execution_init(&execution, "confirm");
    execution_start(&execution, &copy, NULL, NULL);
    copy.limits_sent.ttl_ms = copy.ttl_asked_ms = 9000;
    execution_review(&execution, &copy);
    assert_false(execution_is_done(&execution, &copy));
    copy.ttl_held_ms = 9000;
    assert_true(execution_is_done(&execution, &copy));
    assert_true(execution_is_done(&execution, &(struct copy){ .facts = { ROW_CREATING } }));

    copy.facts.phase = COPY_ENDED;
    execution_review(&execution, &copy);
    json_auto_t *result = execution_result(&execution);
    assert_string_equal(field_text(result, "code"), "not_running");
    execution_clear(&execution);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failure_has_its_code),
        cmocka_unit_test(a_timeout_is_an_exit_for_an_exec_and_an_error_for_a_file),
        cmocka_unit_test(a_confirm_waits_until_the_shim_has_the_lifetime),
        cmocka_unit_test(a_kind_from_a_later_controller_is_unsupported),
        cmocka_unit_test(a_pause_is_answered_only_once_the_controller_has_the_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
