#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/choice.h"
#include "hosts.h"

#define WEB "default/web"

static struct host *add_host_in(struct fleet *fleet, const char *id, const char *region)
{
    struct host *host = add_host(fleet, id, 8);
    host->traits->region = g_strdup(region);
    return host;
}

static struct demand *member(const char *present_host)
{
    struct demand *demand = demand_new();
    demand->spread = g_strdup(SPREAD_BY_REGION);
    demand->group = g_strdup(WEB);
    demand->present_host = g_strdup(present_host);
    return demand;
}

static void pending_member_makes_the_next_wait_and_is_no_reason_to_refuse(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *one = add_host_in(fleet, "one", "eu"), *other = add_host_in(fleet, "other", "eu");
    g_autoptr(shared_demand) demand = member(NULL);
    struct pending_placement *pending = pending_placement_new(one, demand);
    assert_int_equal(choose_host(fleet, demand, (struct origin){ 0 }, NOW_MS).kind, CHOICE_WAIT);
    pending_placement_free(pending);
    assert_true(host_available(other, demand, NOW_MS));

    pending = pending_placement_new(one, demand);
    fleet_free(fleet);
    pending_placement_free(pending);
}

static void member_that_moves_discounts_only_itself(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *old = add_host_in(fleet, "old", "eu"), *spare = add_host_in(fleet, "spare", "eu");
    g_autoptr(shared_demand) moving = member("old");
    site_add_members(&old->site, WEB, 1);
    assert_int_equal(host_exclusion(spare, moving, NOW_MS), ELIGIBLE);
    site_add_members(&old->site, WEB, 1);
    assert_int_equal(host_exclusion(spare, moving, NOW_MS), EXCLUDED_SPREAD);
    assert_int_equal(host_exclusion(old, moving, NOW_MS), ELIGIBLE);
    fleet_free(fleet);
}

static void forgotten_host_takes_its_members_with_it(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    site_add_members(&add_host_in(fleet, "gone", "eu")->site, WEB, 1);
    struct host *left = add_host_in(fleet, "left", "eu");
    g_autoptr(shared_demand) demand = member(NULL);
    uint64_t version = group_version(fleet->groups, WEB);
    assert_int_equal(host_exclusion(left, demand, NOW_MS), EXCLUDED_SPREAD);

    fleet_update(fleet, "left");
    fleet_finish_read(fleet, NOW_MS, true);
    assert_int_equal(host_exclusion(left, demand, NOW_MS), ELIGIBLE);
    assert_int_not_equal(group_version(fleet->groups, WEB), version);
    fleet_free(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pending_member_makes_the_next_wait_and_is_no_reason_to_refuse),
        cmocka_unit_test(member_that_moves_discounts_only_itself),
        cmocka_unit_test(forgotten_host_takes_its_members_with_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
