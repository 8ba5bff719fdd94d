#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "hosts.h"

static void reasons_are_tried_in_their_order(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *host = add_host(fleet, "a", 0);
    g_autoptr(shared_demand) demand = demand_new();
    demand->region = g_strdup("eu");
    demand->template = g_strdup("base");
    host->draining = true;
    host->fresh_until_ms = host->leased_until_ms = NOW_MS;

    assert_int_equal(host_exclusion(host, demand, NOW_MS), EXCLUDED_DRAINING);
    host->draining = false;
    assert_int_equal(host_exclusion(host, demand, NOW_MS), EXCLUDED_STALE_HEARTBEAT);
    host->fresh_until_ms++;
    assert_int_equal(host_exclusion(host, demand, NOW_MS), EXCLUDED_EXPIRED_LEASE);
    host->leased_until_ms++;
    assert_int_equal(host_exclusion(host, demand, NOW_MS), EXCLUDED_CONSTRAINT);
    host->traits->region = g_strdup("eu");
    assert_int_equal(host_exclusion(host, demand, NOW_MS), EXCLUDED_MISSING_ARTIFACT);
    host->traits->artifacts = g_strsplit("other base", " ", 0);
    assert_int_equal(host_exclusion(host, demand, NOW_MS), EXCLUDED_INSUFFICIENT_CAPACITY);
    host->total = demand->size;
    assert_int_equal(host_exclusion(host, demand, NOW_MS), ELIGIBLE);
    assert_true(host_distance(host, demand, NOW_MS) == 0);
    fleet_free(fleet);
}

static void shortage_is_named_with_its_amounts(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *host = add_host(fleet, "a", 8);
    g_autoptr(shared_demand) demand = demand_new();
    amounts_add_custom(&host->total, "gpu", 2000);
    amounts_add_custom(&host->used, "gpu", 1500);
    amounts_add_custom(&demand->size, "gpu", 1000);

    g_autofree char *words = host_describe(host, demand, NOW_MS);
    assert_string_equal(words, "has 0.5 gpu free, of 1 needed");
    fleet_free(fleet);
}

static void penalised_host_is_scored_last_and_stays_eligible(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *large = add_host(fleet, "large", 1000), *small = add_host(fleet, "small", 1);
    g_autoptr(shared_demand) demand = demand_new();
    large->penalised_until_ms = NOW_MS + 1;

    for (enum strategy strategy = STRATEGY_SPREAD; strategy <= STRATEGY_PACK; strategy++)
        assert_true(host_score(large, strategy, NOW_MS) < host_score(small, strategy, NOW_MS));
    assert_true(host_available(large, demand, NOW_MS));
    assert_true(host_score(large, STRATEGY_SPREAD, NOW_MS + 1) >
                host_score(small, STRATEGY_SPREAD, NOW_MS + 1));
    fleet_free(fleet);
}

static void host_is_reviewed_when_it_falls_silent_or_the_clock_steps_back(void **state)
{
    (void)state;
    static const struct timing timing = { .lease_ttl_ms = 60000, .tick_ms = 500 };
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *host = add_host(fleet, "a", 1);
    assert_false(host_needs_review(host, &timing, NOW_MS));
    assert_true(host_needs_review(host, &timing, NOW_MS - 1000));
    assert_true(host_needs_review(host, &timing, host->fresh_until_ms));
    host->stale_noted = true;
    assert_false(host_needs_review(host, &timing, host->fresh_until_ms));
    assert_true(host_needs_review(host, &timing, host->expires_at_ms));
    fleet_free(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reasons_are_tried_in_their_order),
        cmocka_unit_test(shortage_is_named_with_its_amounts),
        cmocka_unit_test(penalised_host_is_scored_last_and_stays_eligible),
        cmocka_unit_test(host_is_reviewed_when_it_falls_silent_or_the_clock_steps_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
