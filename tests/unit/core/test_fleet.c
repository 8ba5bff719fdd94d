#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/index/host_index.h"
#include "hosts.h"

static void pack_fills_one_host_before_the_next(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_PACK);
    struct host *large = add_host(fleet, "large", 8), *small = add_host(fleet, "small", 2);
    g_autoptr(shared_demand) demand = demand_new();
    for (int i = 0; i < 2; i++) {
        assert_ptr_equal(fleet_pick(fleet, demand, NULL, NOW_MS), small);
        amounts_add(&small->pending, &demand->size, 1);
        host_index_touch(small);
    }
    assert_ptr_equal(fleet_pick(fleet, demand, NULL, NOW_MS), large);
    fleet_free(fleet);
}

static void avoided_host_is_passed_over_and_is_still_there_for_others(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *only = add_host(fleet, "a", 8);
    g_autoptr(shared_demand) demand = demand_new();
    assert_null(fleet_pick(fleet, demand, only, NOW_MS));
    assert_ptr_equal(fleet_pick(fleet, demand, NULL, NOW_MS), only);

    struct host *smaller = add_host(fleet, "b", 1);
    assert_ptr_equal(fleet_pick(fleet, demand, only, NOW_MS), smaller);
    fleet_free(fleet);
}

static void room_that_only_pending_placements_take_is_no_ground_for_a_refusal(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    g_autoptr(shared_demand) demand = demand_new();
    struct pending_placement *pending = pending_placement_new(add_host(fleet, "a", 1), demand);
    assert_null(fleet_pick(fleet, demand, NULL, NOW_MS));
    assert_int_equal(fleet_judge(fleet, demand)->counts[ELIGIBLE], 1);
    pending_placement_free(pending);
    fleet_free(fleet);
}

static void released_host_is_awaited_for_a_while_and_no_other_is_looked_at(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    g_autoptr(shared_demand) demand = demand_new(), large = demand_new();
    large->size.millicpu = 9000;
    struct host *hosts[] = { add_host(fleet, "stops", 8), add_host(fleet, "leaves", 8) };
    add_host(fleet, "stays", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++) {
        struct host *host = edit_host(fleet, hosts[i]);
        host->released = true;
        host->expires_at_ms = NOW_MS;
        host->leased_until_ms = 0;
    }
    fleet_finish_read(fleet, NOW_MS, false);
    assert_int_equal(g_hash_table_size(fleet->restarting), 2);
    assert_false(fleet_is_worth_awaiting(fleet, large));

    fleet_update(fleet, "stops");
    fleet_finish_read(fleet, NOW_MS + AGENT_RESTART_MS - 1, true);
    assert_int_equal(g_hash_table_size(fleet->restarting), 1);
    assert_true(fleet_is_worth_awaiting(fleet, demand));
    fleet_finish_read(fleet, NOW_MS + AGENT_RESTART_MS, false);
    assert_false(fleet_is_worth_awaiting(fleet, demand));
    fleet_free(fleet);
}

static void nearest_miss_is_a_host_that_could_come_right(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    g_autoptr(shared_demand) demand = demand_new();
    demand->region = g_strdup("eu");
    add_host(fleet, "elsewhere", 8);
    struct host *stale = add_host(fleet, "stale", 8);
    stale->traits->region = g_strdup("eu");
    stale->fresh_until_ms = 0;
    assert_ptr_equal(fleet_judge(fleet, demand)->nearest_miss, stale);
    fleet_free(fleet);
}

static void full_read_drops_a_forgotten_host_that_still_has_a_pending_placement(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    g_autoptr(shared_demand) demand = demand_new();
    struct pending_placement *pending = pending_placement_new(add_host(fleet, "gone", 8), demand);
    struct host *kept = add_host(fleet, "kept", 1);
    fleet_update(fleet, "kept");
    fleet_finish_read(fleet, NOW_MS, true);

    assert_null(fleet_find(fleet, "gone"));
    assert_ptr_equal(fleet_pick(fleet, demand, NULL, NOW_MS), kept);
    pending_placement_free(pending);
    fleet_free(fleet);
}

static void demands_that_differ_in_disk_or_features_get_different_hosts(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *plain = add_host(fleet, "plain", 8), *small = add_host(fleet, "small", 4),
                *large = add_host(fleet, "large", 2);
    edit_host(fleet, small)->traits->features = g_strsplit("disk_limit", ",", -1);
    large->traits->features = g_strsplit("disk_limit,streams", ",", -1);
    small->total.disk_mb = 10;
    large->total.disk_mb = 100;

    g_autoptr(shared_demand) any = demand_new(), little = demand_new(), much = demand_new(),
                             streaming = demand_new();
    demand_limit_disk(little, 10);
    demand_limit_disk(much, 11);
    streaming->features = g_strsplit("streams", ",", -1);
    assert_ptr_equal(fleet_pick(fleet, streaming, NULL, NOW_MS), large);
    assert_ptr_equal(fleet_pick(fleet, much, NULL, NOW_MS), large);
    assert_ptr_equal(fleet_pick(fleet, little, NULL, NOW_MS), small);
    assert_ptr_equal(fleet_pick(fleet, any, NULL, NOW_MS), plain);

    struct pending_placement *pending = pending_placement_new(small, little);
    assert_ptr_equal(fleet_pick(fleet, little, NULL, NOW_MS), large);
    pending_placement_free(pending);
    fleet_free(fleet);
}

static void resources_that_come_and_go_leave_nothing_behind(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *host = add_host(fleet, "fickle", 8);
    struct project *project = fleet_project(fleet, "p");
    for (int i = 0; i < 100; i++) {
        g_autofree char *name = g_strdup_printf("gpu%d", i);
        amounts_clear_custom(&fleet_update(fleet, host->id)->total);
        amounts_add_custom(&host->total, name, 2000);
        fleet_finish_read(fleet, NOW_MS, false);

        g_autoptr(shared_demand) demand = demand_new();
        amounts_add_custom(&demand->size, name, 2000);
        struct pending_placement *pending = pending_placement_new(host, demand);
        pending_placement_charge(pending, project);
        assert_true(project_load(project, &fleet->total) == 1);
        pending_placement_free(pending);
    }
    assert_int_equal(g_hash_table_size(fleet->total.custom), 1);
    assert_int_equal(host->pending.custom_count + project->pending.custom_count, 0);
    fleet_free(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pack_fills_one_host_before_the_next),
        cmocka_unit_test(avoided_host_is_passed_over_and_is_still_there_for_others),
        cmocka_unit_test(room_that_only_pending_placements_take_is_no_ground_for_a_refusal),
        cmocka_unit_test(released_host_is_awaited_for_a_while_and_no_other_is_looked_at),
        cmocka_unit_test(nearest_miss_is_a_host_that_could_come_right),
        cmocka_unit_test(full_read_drops_a_forgotten_host_that_still_has_a_pending_placement),
        cmocka_unit_test(demands_that_differ_in_disk_or_features_get_different_hosts),
        cmocka_unit_test(resources_that_come_and_go_leave_nothing_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
