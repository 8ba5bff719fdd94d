#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/brake.h"
#include "hosts.h"

static const struct timing timing = { .lease_ttl_ms = 60000, .tick_ms = 500 };

/* A letter for each host: renewing, silent, or silent and draining, idle or released. */
static struct brake_count count_for(const char *letters)
{
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    for (const char *letter = letters; *letter; letter++) {
        struct host *host = add_host(fleet, letter, 1);
        host->renewed_at_ms -= *letter == 'r' ? 30000 : 30001;
        host->sandboxes = *letter != 'i';
        host->draining = *letter == 'd';
        host->should_renew = *letter != 'x';
    }
    struct brake_count count = brake_count(fleet, &timing);
    fleet_free(fleet);
    return count;
}

static void brake_needs_more_than_half_and_at_least_three(void **state)
{
    (void)state;
    assert_false(count_for("ss").tripped);
    assert_true(count_for("sss").tripped);
    assert_true(count_for("sssrr").tripped);
    assert_false(count_for("sssrrr").tripped);
}

static void brake_leaves_out_hosts_that_are_silent_on_purpose(void **state)
{
    (void)state;
    struct brake_count count = count_for("ssdddiiixxx");
    assert_int_equal(count.counted, 2);
    assert_false(count.tripped || count.some_renew);
    assert_true(count_for("sssr").some_renew);
}

static void each_host_is_judged_by_the_ttl_that_it_was_given(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *host = add_host(fleet, "a", 1);
    host->sandboxes = 1;
    host->should_renew = true;
    host->renewed_at_ms -= 40000;
    host->ttl_ms = 80000;
    assert_int_equal(brake_count(fleet, &timing).silent, 0);
    host->ttl_ms = 79000;
    assert_int_equal(brake_count(fleet, &(struct timing){ .lease_ttl_ms = 600000 }).silent, 1);
    fleet_free(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(brake_needs_more_than_half_and_at_least_three),
        cmocka_unit_test(brake_leaves_out_hosts_that_are_silent_on_purpose),
        cmocka_unit_test(each_host_is_judged_by_the_ttl_that_it_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
