#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/health.h"
#include "store/schema.h"

static void reads_that_commit_do_not_prove_that_writes_would(void **state)
{
    (void)state;
    struct health health = { 0 };
    health_note_commit(&health, 1000);
    assert_int_equal(health_trouble(&health, -500), REFUSAL_NOT_WRITING);
    health_note_tick(&health, REFUSAL_NONE, 1000);
    assert_int_equal(health_trouble(&health, 999), REFUSAL_NONE);
    health_note_commit(&health, 9000);
    assert_int_equal(health_trouble(&health, 1001), REFUSAL_NOT_WRITING);

    health_note_tick(&health, REFUSAL_NO_STANDBY, 9000);
    health_note_error(&health, error_meaning(""), "no answer", 9000);
    assert_int_equal(health_trouble(&health, 0), REFUSAL_NO_STANDBY);
    health_clear(&health);
}

static void only_an_outage_makes_the_controller_unready(void **state)
{
    (void)state;
    static const struct {
        const char *sqlstate;
        enum error_class class;
        enum refusal trouble;
    } cases[] = {
        { "", ERROR_OUTAGE, REFUSAL_STORE_UNAVAILABLE },
        { "57P01", ERROR_OUTAGE, REFUSAL_STORE_UNAVAILABLE },
        { "25006", ERROR_OUTAGE, REFUSAL_READ_ONLY },
        { "28P01", ERROR_OUTAGE, REFUSAL_LOGIN_REFUSED },
        { "55P03", ERROR_RETRY },
        { "40P01", ERROR_RETRY },
        { "53100", ERROR_OUT_OF_RESOURCES },
        { "53400", ERROR_OUT_OF_RESOURCES },
        { "42501", ERROR_BUG },
        { "0A000", ERROR_BUG },
        { "55000", ERROR_BUG },
        { "ZZ999", ERROR_BUG },
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct health health = { .up = true, .written_at_ms = 1000 };
        health_note_error(&health, error_meaning(cases[i].sqlstate), "words", 1000);
        assert_int_equal(health.error_counts[cases[i].class], 1);
        assert_int_equal(health_trouble(&health, 0), cases[i].trouble);
        health_clear(&health);
    }
}

static void error_that_recurs_is_logged_only_now_and_then(void **state)
{
    (void)state;
    struct health health = { 0 };
    const struct error_meaning *bug = error_meaning("42703");
    assert_true(health_note_error(&health, bug, "one", 1000));
    assert_false(health_note_error(&health, bug, "one", 2000));
    assert_true(health_note_error(&health, bug, "another", 2000));
    assert_true(health_note_error(&health, bug, "another", 13000));
    health_clear(&health);
}

static void upgrade_that_gave_way_leaves_others_most_of_the_time(void **state)
{
    (void)state;
    assert_int_equal(schema_retry_pause_ms(REFUSAL_ROW_LOCKED, 5000), 15000);
    assert_int_equal(schema_retry_pause_ms(REFUSAL_ROW_LOCKED, 1), 250);
    assert_int_equal(schema_retry_pause_ms(REFUSAL_STORE_UNAVAILABLE, 5000), 50);
    assert_int_equal(schema_retry_pause_ms(REFUSAL_STATEMENT_FAILED, 1), SCHEMA_NO_RETRY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_that_commit_do_not_prove_that_writes_would),
        cmocka_unit_test(only_an_outage_makes_the_controller_unready),
        cmocka_unit_test(error_that_recurs_is_logged_only_now_and_then),
        cmocka_unit_test(upgrade_that_gave_way_leaves_others_most_of_the_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
