#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdbool.h>
#include <string.h>

#include "controller/api/error_replies.h"

/* Handlers act on these, or put them in a 200. */
static bool is_never_an_error(enum refusal refusal)
{
    static const enum refusal listed[] = {
        REFUSAL_LOCKED,          REFUSAL_NOT_APPLIED,      REFUSAL_REPEATED,
        REFUSAL_RECHECK_FAILED,  REFUSAL_UNCHANGED,        REFUSAL_NOT_OWNER,
        REFUSAL_LEASE_EXPIRED,   REFUSAL_STALE_GENERATION, REFUSAL_BAD_TRANSITION,
        REFUSAL_MISSING_FEATURE, REFUSAL_STOP_REQUESTED,   REFUSAL_PROJECT_DIFFERS,
        REFUSAL_BULKY,           REFUSAL_TO_CONFIRM,
    };
    for (size_t i = 0; i < sizeof listed / sizeof *listed; i++)
        if (listed[i] == refusal)
            return true;
    return false;
}

static void every_refusal_that_can_reach_a_caller_has_its_reply(void **state)
{
    (void)state;
    const struct error_reply *unexpected = error_reply_for(REFUSAL_UNHEARD_OF);
    assert_int_equal(unexpected->status, 500);
    for (enum refusal refusal = REFUSAL_NONE + 1; refusal < REFUSAL_UNHEARD_OF; refusal++) {
        assert_int_equal(refusal_from_word(refusal_word(refusal)), refusal);
        if ((error_reply_for(refusal) == unexpected) != is_never_an_error(refusal))
            fail_msg("%s", refusal_word(refusal));
        assert_null(strstr(error_reply_for(refusal)->message, "timeout"));
    }
    assert_int_equal(refusal_from_word("no such word"), REFUSAL_UNHEARD_OF);
    assert_int_equal(refusal_from_word(NULL), REFUSAL_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_refusal_that_can_reach_a_caller_has_its_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
