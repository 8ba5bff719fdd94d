#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/choice.h"
#include "hosts.h"

static struct choice choose(struct fleet *fleet, struct origin origin)
{
    g_autoptr(shared_demand) demand = demand_new();
    fleet_finish_read(fleet, NOW_MS, false);
    return choose_host(fleet, demand, origin, NOW_MS);
}

static void sandbox_leaves_its_host_unless_that_has_a_new_holder(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *roomy = add_host(fleet, "roomy", 8), *small = add_host(fleet, "small", 2);
    assert_ptr_equal(choose(fleet, (struct origin){ 0 }).host, roomy);
    assert_ptr_equal(choose(fleet, (struct origin){ roomy }).host, small);
    assert_ptr_equal(choose(fleet, (struct origin){ roomy, .may_stay = true }).host, roomy);
    fleet_free(fleet);
}

static void full_host_with_a_new_holder_takes_back_its_own_sandbox_alone(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *full = add_host(fleet, "full", 1);
    full->used = full->total;
    assert_int_equal(choose(fleet, (struct origin){ full, true }).kind, CHOICE_SAME_ROOM);
    assert_int_equal(choose(fleet, (struct origin){ full, false }).kind, CHOICE_NO_HOST);
    assert_int_equal(choose(fleet, (struct origin){ 0 }).kind, CHOICE_NO_HOST);
    full->draining = true;
    assert_int_equal(choose(fleet, (struct origin){ full, true }).kind, CHOICE_NO_HOST);
    fleet_free(fleet);
}

static void room_that_a_pending_placement_has_is_worth_waiting_for(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    g_autoptr(shared_demand) demand = demand_new();
    struct pending_placement *pending = pending_placement_new(add_host(fleet, "a", 1), demand);
    assert_int_equal(choose(fleet, (struct origin){ 0 }).kind, CHOICE_WAIT);
    pending_placement_free(pending);
    assert_int_equal(choose(fleet, (struct origin){ 0 }).kind, CHOICE_HOST);
    fleet_free(fleet);
}

static void host_that_a_sandbox_is_leaving_is_not_worth_waiting_for(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct host *only = add_host(fleet, "only", 8);
    assert_int_equal(choose(fleet, (struct origin){ only }).kind, CHOICE_NO_HOST);
    fleet_free(fleet);
}

static void template_gives_only_the_sizes_that_were_not_named(void **state)
{
    (void)state;
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    struct template_sizes sizes = { 4000, 64 };
    g_hash_table_insert(fleet->templates, g_strdup("big"), g_memdup2(&sizes, sizeof sizes));
    g_autoptr(shared_demand) asked = demand_new();
    asked->template = g_strdup("big");
    asked->default_cpu = true;
    amounts_add_custom(&asked->size, "gpu", 500);

    g_autoptr(shared_demand) sized = fleet_size_demand(fleet, asked);
    assert_int_equal(sized->size.millicpu, 4000);
    assert_int_equal(sized->size.memory_mb, DEFAULT_MEMORY_MB);
    assert_int_equal(amounts_custom(&sized->size, "gpu"), 500);
    assert_int_equal(asked->size.millicpu, 1000);
    fleet_free(fleet);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sandbox_leaves_its_host_unless_that_has_a_new_holder),
        cmocka_unit_test(full_host_with_a_new_holder_takes_back_its_own_sandbox_alone),
        cmocka_unit_test(room_that_a_pending_placement_has_is_worth_waiting_for),
        cmocka_unit_test(host_that_a_sandbox_is_leaving_is_not_worth_waiting_for),
        cmocka_unit_test(template_gives_only_the_sizes_that_were_not_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
