/* When a create is worth repeating. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "cli/remote.h"
#include "cli/subcommands/sandboxes.h"

static void a_create_is_in_doubt_only_if_it_may_have_applied(void **state G_GNUC_UNUSED)
{
    assert_true(create_is_in_doubt(&(Reply){ .status = 0 }));
    assert_true(create_is_in_doubt(&(Reply){ .status = 503, .code = "outcome_unknown" }));
    assert_false(create_is_in_doubt(&(Reply){ .status = 0, .unsent = true }));
    assert_false(create_is_in_doubt(&(Reply){ .status = 503, .code = "no_eligible_host" }));
}

static void a_create_that_is_not_retryable_is_not_repeated(void **state G_GNUC_UNUSED)
{
    json_auto_t *body = json_pack("{sb}", "retryable", false);
    assert_false(
        create_is_in_doubt(&(Reply){ .status = 503, .code = "outcome_unknown", .json = body }));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_create_is_in_doubt_only_if_it_may_have_applied),
        cmocka_unit_test(a_create_that_is_not_retryable_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
