#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "core/queue_pass.h"
#include "hosts.h"

static const struct timing timing = { .renew_interval_ms = 10000, .tick_ms = 500 };

/* A fleet in which every placement commits. A waiter's key is its CPUs. */
struct world {
    struct fleet *fleet;
    struct queue *queue;
    GPtrArray *running; /* of struct pending_placement, which here stand for sandboxes */
    GPtrArray *placed;  /* the ids from the last pass */
    int64_t arrivals;
};

static struct demand *parse(const char *key)
{
    struct demand *demand = demand_new();
    demand->size.millicpu = 1000 * strtol(key, NULL, 10);
    demand->size.memory_mb = 1;
    return demand;
}

static struct world world_new(void)
{
    struct fleet *fleet = fleet_new(STRATEGY_SPREAD);
    return (struct world){ fleet, queue_new(fleet), g_ptr_array_new(),
                           g_ptr_array_new_with_free_func(g_free) };
}

static void book(struct world *world, struct pending_placement *sandbox, int times)
{
    amounts_add(&sandbox->host->used, &sandbox->demand->size, times);
    amounts_add(&sandbox->project->used, &sandbox->demand->size, times);
    amounts_add(&sandbox->host->pending, &sandbox->demand->size, -times);
    amounts_add(&sandbox->project->pending, &sandbox->demand->size, -times);
    fleet_update(world->fleet, sandbox->host->id);
}

static void end_sandbox(struct world *world, unsigned index)
{
    struct pending_placement *sandbox = g_ptr_array_remove_index(world->running, index);
    book(world, sandbox, -1);
    world->fleet->version++; /* as the read of its project does */
    pending_placement_free(sandbox);
}

static void world_free(struct world *world)
{
    while (world->running->len)
        end_sandbox(world, 0);
    queue_free(world->queue);
    for (unsigned i = 0; i < world->fleet->hosts->len; i++)
        assert_int_equal(((struct host *)world->fleet->hosts->pdata[i])->kept.millicpu, 0);
    fleet_free(world->fleet);
    g_ptr_array_unref(world->running);
    g_ptr_array_unref(world->placed);
}

static struct queue_entry *arrive(struct world *world, const char *project, int cpus, int priority)
{
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, ++world->arrivals);
    g_autofree char *key = g_strdup_printf("%d", cpus);
    queue_add(world->queue, &(struct queue_entry){ id, world->arrivals, priority }, project, key,
              parse);
    return queue_find(world->queue, id);
}

static void place(void *context, const struct queue_entry *waiter, struct host *host)
{
    struct world *world = context;
    struct project *project = waiter->line->backlog->project;
    assert_true(host_available(host, waiter->line->demand, NOW_MS));
    assert_true(project_has_room(project, &waiter->line->demand->size));
    struct pending_placement *sandbox = pending_placement_new(host, waiter->line->demand);
    pending_placement_charge(sandbox, project);
    g_ptr_array_add(world->running, sandbox);
    g_ptr_array_add(world->placed, g_strdup(waiter->id));
}

static void propose(void *context, const struct queue_entry *keeper, const GPtrArray *hosts)
{
    (void)context;
    struct project *project = keeper->line->backlog->project;
    assert_true(g_ptr_array_find((GPtrArray *)hosts, keeper->line->backlog->kept_host, NULL));
    g_free(project->kept_on);
    project->kept_on = g_strdup(keeper->line->backlog->kept_host->id);
}

/* Reads and passes until nothing more is placed. */
static void settle(struct world *world)
{
    for (bool is_over = false; !is_over;) {
        unsigned before = world->running->len;
        g_ptr_array_set_size(world->placed, 0);
        fleet_finish_read(world->fleet, NOW_MS, false);
        is_over =
            queue_pass(world->queue, &timing, (struct queue_actions){ place, propose, world });
        for (unsigned i = 0; i < world->placed->len; i++) {
            book(world, world->running->pdata[before + i], 1);
            queue_remove(world->queue, queue_find(world->queue, world->placed->pdata[i]));
            is_over = false;
        }
    }
}

static const char *const projects[] = { "red", "green", "blue" };

/* The plain scan that the record of gains must agree with. */
static void assert_nothing_fits(const struct world *world)
{
    for (GList *link = world->queue->queued.head; link; link = link->next) {
        const struct line *line = ((struct queue_entry *)link->data)->line;
        if (!project_has_room(line->backlog->project, &line->demand->size))
            continue;
        for (unsigned i = 0; i < world->fleet->hosts->len; i++)
            assert_false(host_available(world->fleet->hosts->pdata[i], line->demand, NOW_MS));
    }
}

/* Here more hosts have gained than a pass will walk, so it asks the index. */
static void waiter_in_a_large_fleet_gets_or_keeps_the_one_host_that_suits_it(void **state)
{
    (void)state;
    struct world world = world_new();
    struct host *large = add_host(world.fleet, "large", 8);
    for (int i = 0; i < 500; i++) {
        g_autofree char *id = g_strdup_printf("small-%d", i);
        add_host(world.fleet, id, 1);
    }
    arrive(&world, "red", 8, 0);
    struct queue_entry *second = arrive(&world, "red", 7, 0), *huge = arrive(&world, "blue", 9, 0);
    settle(&world);
    assert_int_equal(large->used.millicpu, 8000);
    assert_int_equal(large->kept.millicpu, 7000);
    assert_false(second->line->is_hopeless);
    assert_true(huge->line->is_hopeless);

    end_sandbox(&world, 0);
    settle(&world);
    assert_int_equal(large->used.millicpu, 7000);
    world_free(&world);
}

static void no_room_is_left_unused_but_what_is_kept(void **state)
{
    (void)state;
    for (guint32 seed = 1; seed <= 30; seed++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
        struct world world = world_new();
        for (int step = 0; step < 400; step++) {
            int action = g_rand_int_range(dice, 0, 20), any = g_rand_int_range(dice, 0, 1000);
            g_autofree char *id = g_strdup_printf("host-%d", any % 6);
            if (action < 8) {
                arrive(&world, projects[any % 3], g_rand_int_range(dice, 1, 10), any % 2);
            } else if (action < 15 && world.running->len) {
                end_sandbox(&world, (unsigned)any % world.running->len);
            } else if (action < 17) {
                if (!fleet_find(world.fleet, id))
                    add_host(world.fleet, id, 2 + any % 7);
                fleet_update(world.fleet, id)->draining = g_rand_int_range(dice, 0, 3) == 0;
            } else if (action == 17) {
                fleet_project(world.fleet, projects[any % 3])->limits.millicpu = 1000L * (any % 20);
                world.fleet->version++;
            } else {
                queue_remove(world.queue,
                             g_queue_peek_nth(&world.queue->queued, (unsigned)any % 5));
            }
            settle(&world);
            assert_nothing_fits(&world);
            int64_t kept = 0;
            for (unsigned i = 0; i < world.fleet->hosts->len; i++)
                kept += ((struct host *)world.fleet->hosts->pdata[i])->kept.net_slots;
            assert_in_range(kept, 0, G_N_ELEMENTS(projects));
        }
        world_free(&world);
    }
}

static void small_and_new_requests_keep_no_large_one_out_for_ever(void **state)
{
    (void)state;
    for (guint32 seed = 1; seed <= 30; seed++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
        struct world world = world_new();
        add_host(world.fleet, "a", 8);
        add_host(world.fleet, "b", 8);
        fleet_project(world.fleet, "red")->share = 0.001;
        fleet_project(world.fleet, "red")->used.millicpu = 1000; /* so that it is always last */
        for (int i = 0; i < 20; i++)
            arrive(&world, projects[1 + i % 2], 1, 0);
        settle(&world);
        g_autofree char *large = g_strdup(arrive(&world, "red", 8, 0)->id);
        for (int step = 0; queue_find(world.queue, large); step++) {
            assert_in_range(step, 0, 500);
            arrive(&world, projects[1 + step % 2], g_rand_int_range(dice, 1, 4), 0);
            end_sandbox(&world, (unsigned)g_rand_int_range(dice, 0, (int)world.running->len));
            settle(&world);
        }
        world_free(&world);
    }
}

static void pass_that_is_cut_short_goes_on_until_every_line_has_been_tried(void **state)
{
    (void)state;
    struct world world = world_new();
    for (int i = 0; i < 300; i++) {
        g_autofree char *id = g_strdup_printf("host-%d", i);
        add_host(world.fleet, id, 1);
    }
    for (int cpus = 2; cpus < 2000; cpus++)
        arrive(&world, "red", cpus, 0);
    arrive(&world, "red", 1, 0);
    assert_false(
        queue_pass(world.queue, &timing, (struct queue_actions){ place, propose, &world }));
    settle(&world);
    assert_int_equal(world.running->len, 1);
    world_free(&world);
}

static void place_counts_those_ahead_in_every_line_of_the_project(void **state)
{
    (void)state;
    struct world world = world_new();
    const struct queue_entry *third = arrive(&world, "red", 1, 0),
                             *fourth = arrive(&world, "red", 2, 0);
    const struct queue_entry *first = arrive(&world, "red", 2, 5),
                             *second = arrive(&world, "red", 1, 5);
    const struct queue_entry *other = arrive(&world, "blue", 1, -1);
    const struct queue_entry *in_order[] = { first, second, third, fourth };
    for (size_t i = 0; i < G_N_ELEMENTS(in_order); i++)
        assert_int_equal(queue_place(in_order[i]), i + 1);
    assert_int_equal(queue_place(other), 1);
    world_free(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(waiter_in_a_large_fleet_gets_or_keeps_the_one_host_that_suits_it),
        cmocka_unit_test(no_room_is_left_unused_but_what_is_kept),
        cmocka_unit_test(small_and_new_requests_keep_no_large_one_out_for_ever),
        cmocka_unit_test(pass_that_is_cut_short_goes_on_until_every_line_has_been_tried),
        cmocka_unit_test(place_counts_those_ahead_in_every_line_of_the_project),
    };
    return cmocka_run_group_tests_name("queue", tests, NULL, NULL);
}
