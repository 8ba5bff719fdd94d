#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "controller/api/tally.h"

static const struct tally_limits limits = { .each_project = 2, .all_projects = 3, .others = 1 };

static void each_limit_holds_by_itself(G_GNUC_UNUSED void **state)
{
    struct tally tally = { 0 };
    assert_true(tally_take(&tally, "a", limits) && tally_take(&tally, "a", limits));
    assert_false(tally_take(&tally, "a", limits));
    assert_true(tally_take(&tally, "b", limits));
    assert_false(tally_take(&tally, "b", limits));
    assert_true(tally_take(&tally, NULL, limits));
    assert_false(tally_take(&tally, NULL, limits));
    tally_give_back(&tally, "a");
    assert_true(tally_take(&tally, "b", limits));
    tally_clear(&tally);
}

static void project_with_nothing_open_takes_no_memory(G_GNUC_UNUSED void **state)
{
    struct tally tally = { 0 };
    assert_true(tally_take(&tally, "gone", limits));
    tally_give_back(&tally, "gone");
    assert_false(tally_take(&tally, "refused", (struct tally_limits){ 0 }));
    assert_int_equal(g_hash_table_size(tally.by_project), 0);
    tally_clear(&tally);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_holds_by_itself),
        cmocka_unit_test(project_with_nothing_open_takes_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
