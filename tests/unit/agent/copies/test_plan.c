#include "agent/copies/plan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { ROWS = ROW_UNFAMILIAR + 1, PHASES = COPY_ENDED + 1, COMBINATIONS = ROWS * PHASES * 8 };

/* Counts through every combination of facts. */
static struct copy_facts facts_number(int n)
{
    return (struct copy_facts){ n / 8 % ROWS, n / 8 / ROWS, n & 1, n & 2, n & 4 };
}

static enum step step_of(enum row_status row, enum copy_phase phase)
{
    return plan_step(&(struct copy_facts){ row, phase });
}

static void only_a_stopping_row_stops_a_copy(void **state)
{
    (void)state;
    for (int n = 0; n < COMBINATIONS; n++) {
        struct copy_facts facts = facts_number(n);
        bool stoppable = facts.phase == COPY_PREPARED || plan_is_live(facts.phase);
        assert_int_equal(plan_step(&facts) == STEP_STOP, facts.row == ROW_STOPPING && stoppable);
    }
}

static void only_a_prepared_copy_with_a_claimed_row_starts(void **state)
{
    (void)state;
    for (int n = 0; n < COMBINATIONS; n++) {
        struct copy_facts facts = facts_number(n);
        bool claimed = facts.row == ROW_STARTING || facts.row == ROW_LOST;
        assert_int_equal(plan_step(&facts) == STEP_START, facts.phase == COPY_PREPARED && claimed);
    }
}

static void a_copy_that_may_run_is_never_reported_ended(void **state)
{
    (void)state;
    for (int n = 0; n < COMBINATIONS; n++) {
        struct copy_facts facts = facts_number(n);
        enum step step = plan_step(&facts);
        if (plan_is_live(facts.phase))
            assert_true(step != STEP_REPORT_DELETED && step != STEP_REPORT_FAILED);
    }
}

static void an_unlisted_copy_is_only_asked_about(void **state)
{
    (void)state;
    for (enum copy_phase phase = 0; phase <= COPY_ENDED; phase++)
        assert_int_equal(step_of(ROW_UNLISTED, phase),
                         plan_is_live(phase) ? STEP_ASK : STEP_NOTHING);
}

static void every_report_is_a_transition_open_to_a_host(void **state)
{
    (void)state;
    for (int n = 0; n < COMBINATIONS; n++) {
        struct copy_facts facts = facts_number(n);
        enum step step = plan_step(&facts);
        if (facts.row == ROW_CREATING)
            assert_true(step == STEP_CLAIM || step == STEP_REPORT_RUNNING);
        else
            assert_int_not_equal(step, STEP_CLAIM);
        if (facts.row == ROW_STOPPING)
            assert_true(step == STEP_STOP || step == STEP_REPORT_DELETED);
    }
}

static void a_lost_row_is_told_the_copys_true_state(void **state)
{
    (void)state;
    assert_int_equal(step_of(ROW_LOST, COPY_RUNNING), STEP_REPORT_RUNNING);
    assert_int_equal(step_of(ROW_LOST, COPY_PAUSED), STEP_REPORT_PAUSED);
    assert_int_equal(step_of(ROW_LOST, COPY_ABSENT), STEP_REPORT_FAILED);
    assert_int_equal(step_of(ROW_LOST, COPY_UNHEARD), STEP_NOTHING);
}

static void a_brief_run_is_reported_before_its_end(void **state)
{
    (void)state;
    struct copy_facts facts = { ROW_STARTING, COPY_ENDED, .ran = true, .ended_well = true };
    assert_int_equal(plan_step(&facts), STEP_REPORT_RUNNING);
    facts.run_reported = true;
    assert_int_equal(plan_step(&facts), STEP_REPORT_DELETED);
    assert_int_equal(step_of(ROW_STARTING, COPY_ENDED), STEP_REPORT_FAILED);
}

static void a_status_from_a_later_controller_changes_nothing(void **state)
{
    (void)state;
    assert_int_equal(plan_row_status("stopping"), ROW_STOPPING);
    for (enum copy_phase phase = 0; phase <= COPY_ENDED; phase++)
        assert_int_equal(step_of(plan_row_status("migrating"), phase), STEP_NOTHING);
}

static void an_unwanted_copy_gets_no_more_time(void **state)
{
    (void)state;
    assert_false(plan_may_move_deadline(ROW_UNLISTED, true));
    assert_false(plan_may_move_deadline(ROW_STOPPING, false));
    assert_true(plan_may_move_deadline(ROW_STOPPING, true)); /* for its grace */
    assert_true(plan_may_move_deadline(ROW_LOST, false));
}

static void only_a_running_copy_whose_exit_is_recorded_restarts(void **state)
{
    (void)state;
    for (int n = 0; n < COMBINATIONS; n++) {
        struct copy_facts facts = facts_number(n);
        facts.restart_due = true;
        facts.turns = 1;
        assert_int_not_equal(plan_step(&facts), STEP_RESTART);
        facts.turns_told = 1;
        assert_int_equal(plan_step(&facts) == STEP_RESTART,
                         facts.row == ROW_RUNNING && facts.phase == COPY_RUNNING);
    }
}

static void the_deadline_is_98_percent_of_ttl_and_grace_less_a_tick(void **state)
{
    (void)state;
    struct renewal_times usual = { 1000, 60000, 10000 };
    assert_int_equal(plan_deadline_ms(&usual, 300000, 0), 1000 + 352800 - 500);
    assert_int_equal(plan_deadline_ms(&usual, 300000, 2000), 1000 + 352800 - 500 - 2000);
    assert_int_equal(plan_deadline_ms(&(struct renewal_times){ 0, 1000, 200 }, 0, 0), 980 - 50);
}

static void a_healthy_host_always_renews_before_the_deadline(void **state)
{
    (void)state;
    for (int64_t interval_ms = 100; interval_ms < 1000000; interval_ms += interval_ms / 3) {
        struct renewal_times tightest = { 0, 3 * interval_ms, interval_ms };
        assert_true(plan_deadline_ms(&tightest, 0, 2000) > interval_ms * 3 / 2);
    }
}

static void a_failing_stop_is_told_and_never_taken_for_an_end(void **state)
{
    (void)state;
    struct copy_facts facts = { ROW_STOPPING, COPY_RUNNING, .stop_failing = true };
    assert_int_equal(plan_step(&facts), STEP_REPORT_STOP_FAILING);
    facts.stop_told_as = ROW_STOPPING;
    assert_int_equal(plan_step(&facts), STEP_STOP);
    facts.row = ROW_RUNNING;
    assert_int_equal(plan_step(&facts), STEP_REPORT_STOP_FAILING);
    facts.stop_told_as = ROW_RUNNING;
    assert_int_equal(plan_step(&facts), STEP_NOTHING);

    facts = (struct copy_facts){ ROW_STARTING, COPY_STARTING, .stop_failing = true };
    assert_int_equal(plan_step(&facts), STEP_REPORT_STOP_FAILING);
    facts.row = ROW_LOST; /* which a host cannot write */
    assert_int_equal(plan_step(&facts), STEP_NOTHING);
}

static void a_failed_start_waits_for_its_trial_but_a_delete_does_not(void **state)
{
    (void)state;
    struct copy_facts facts = { ROW_STARTING, COPY_ENDED, .awaits_trial = true };
    assert_int_equal(plan_step(&facts), STEP_NOTHING);
    facts.row = ROW_STOPPING;
    assert_int_equal(plan_step(&facts), STEP_REPORT_DELETED);
}

static void a_shim_is_killed_only_if_it_is_both_overdue_and_long_silent(void **state)
{
    (void)state;
    assert_int_equal(plan_remedy(&(struct shim_facts){ INT64_MAX }, 1000), REMEDY_NONE);
    assert_int_equal(plan_remedy(&(struct shim_facts){ 2000 }, 1000), REMEDY_ASK);
    assert_int_equal(plan_remedy(&(struct shim_facts){ 0 }, 99000), REMEDY_ASK);
    assert_int_equal(plan_remedy(&(struct shim_facts){ 2000, 999 }, 1999), REMEDY_WAKE);
    assert_int_equal(plan_remedy(&(struct shim_facts){ 2000, 5 }, 2000), REMEDY_KILL);
    /* Two hooks may take 20 s, and the copy must be gone in 30. */
    assert_int_equal(plan_remedy(&(struct shim_facts){ 0, 21, true }, 1000), REMEDY_WAKE);
    assert_int_equal(plan_remedy(&(struct shim_facts){ 0, 25, true }, 1000), REMEDY_KILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_stopping_row_stops_a_copy),
        cmocka_unit_test(only_a_prepared_copy_with_a_claimed_row_starts),
        cmocka_unit_test(a_copy_that_may_run_is_never_reported_ended),
        cmocka_unit_test(an_unlisted_copy_is_only_asked_about),
        cmocka_unit_test(every_report_is_a_transition_open_to_a_host),
        cmocka_unit_test(a_lost_row_is_told_the_copys_true_state),
        cmocka_unit_test(a_brief_run_is_reported_before_its_end),
        cmocka_unit_test(a_status_from_a_later_controller_changes_nothing),
        cmocka_unit_test(a_failing_stop_is_told_and_never_taken_for_an_end),
        cmocka_unit_test(a_failed_start_waits_for_its_trial_but_a_delete_does_not),
        cmocka_unit_test(a_shim_is_killed_only_if_it_is_both_overdue_and_long_silent),
        cmocka_unit_test(only_a_running_copy_whose_exit_is_recorded_restarts),
        cmocka_unit_test(an_unwanted_copy_gets_no_more_time),
        cmocka_unit_test(the_deadline_is_98_percent_of_ttl_and_grace_less_a_tick),
        cmocka_unit_test(a_healthy_host_always_renews_before_the_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
