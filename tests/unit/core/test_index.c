/* The index against the plain scan, on random fleets that keep changing. A failure names its seed.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "hosts.h"

struct world {
    GRand *random;
    struct fleet *fleet;
    GPtrArray *pending;
    guint32 seed;
    int hosts,
        options;  /* how many ids there are, and how many labels that hosts may or may not have */
    bool is_wild; /* hosts and demands are of every sort, and not those of a real fleet */
};

static int below(struct world *world, int limit)
{
    return g_rand_int_range(world->random, 0, limit);
}

static bool one_in(struct world *world, int odds)
{
    return below(world, odds) == 0;
}

static bool oddly(struct world *world, int odds)
{
    return world->is_wild && one_in(world, odds);
}

static char *numbered(struct world *world, const char *stem, int limit)
{
    return g_strdup_printf("%s%d", stem, below(world, limit));
}

/* Takes the text. */
static void append(char ***list, char *text)
{
    unsigned count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = text;
    (*list)[count + 1] = NULL;
}

static void draw_traits(struct world *world, struct host *host)
{
    struct traits *traits = edit_host(world->fleet, host)->traits;
    traits->region =
        oddly(world, 9) ? g_strdup(one_in(world, 2) ? "" : NULL) : numbered(world, "r", 3);
    append(&traits->labels, g_strconcat("name=", host->id, NULL));
    append(&traits->labels, numbered(world, "rack=", world->hosts / 10 + 1));
    if (!oddly(world, 5))
        append(&traits->labels, numbered(world, "zone=", 3));
    if (oddly(world, 5))
        append(&traits->labels, g_strdup("region=r0"));
    for (int i = 0; i < world->options; i++)
        if (one_in(world, i % 8 ? 6 : 2))
            append(&traits->labels, g_strdup_printf("option%d=yes", i));
    append(&traits->artifacts, numbered(world, "t", 2));
    if (oddly(world, 2))
        append(&traits->features, numbered(world, "f", 2));
    if (oddly(world, 6))
        append(&traits->template_faults, g_strdup(one_in(world, 2) ? "base=bad" : "t1=bad"));
    traits->cannot_start = oddly(world, 20) ? g_strdup("broken") : NULL;
    host->stream_memory = oddly(world, 3);
    host->can_freeze = !oddly(world, 4);
}

/* In a wild world amounts come in few steps, so that many hosts tie. */
static int64_t draw_used(struct world *world, int64_t total)
{
    return world->is_wild ? total * below(world, 6) / 4 : total * (600 + below(world, 400)) / 1000;
}

static void draw_state(struct world *world, struct host *host, int64_t now_ms)
{
    int64_t cpus = 8 << below(world, 3);
    amounts_clear_custom(&host->total);
    amounts_clear_custom(&host->used);
    host->total =
        (struct amounts){ cpus * 1000, cpus * 2048, 100, oddly(world, 9) ? 1LL << 33 : 1000 };
    host->used =
        (struct amounts){ draw_used(world, host->total.millicpu),
                          draw_used(world, host->total.memory_mb), oddly(world, 9) ? 100 : 0,
                          draw_used(world, host->total.disk_mb) };
    while (oddly(world, 2)) {
        g_autofree char *name = numbered(world, "gpu", 1 + (int)(world->seed % 7));
        amounts_add_custom(&host->total, name, 4000);
        amounts_add_custom(&host->used, name, draw_used(world, 4000));
    }
    host->kept = oddly(world, 9) ? (struct amounts){ 2000, 2048, 1 } : (struct amounts){ 0 };
    host->heartbeat_at_ms = oddly(world, 30) ? 0 : now_ms;
    host->fresh_until_ms = now_ms + (oddly(world, 8) ? below(world, 400) - 100 : 30000);
    host->leased_until_ms = now_ms + (oddly(world, 8) ? below(world, 400) - 100 : 60000);
    host->penalised_until_ms = one_in(world, 8) ? now_ms + below(world, 400) : 0;
    host->locked_until_ms = oddly(world, 20) ? now_ms + below(world, 400) : 0;
    host->draining = one_in(world, 20);
    site_clear_members(&host->site);
    if (one_in(world, 20)) {
        g_autofree char *group = numbered(world, "p/g", world->hosts / 40 + 1);
        site_add_members(&host->site, group, 1 + oddly(world, 4));
    }
}

/* A read that mentions about one host in so many. */
static void read_fleet(struct world *world, int odds, bool full)
{
    struct fleet *fleet = world->fleet;
    int64_t now_ms =
        MAX(fleet->read_at_ms, NOW_MS) + below(world, 60) - (oddly(world, 9) ? 200 : 0);
    for (int i = 0; i < world->hosts; i++) {
        if (full ? oddly(world, 20) : !one_in(world, odds))
            continue;
        g_autofree char *id = g_strdup_printf("h%d", i);
        bool is_new = !fleet_find(fleet, id);
        struct host *host = fleet_update(fleet, id);
        if (is_new || oddly(world, 4))
            draw_traits(world, host);
        if (is_new || !full)
            draw_state(world, host, now_ms);
    }
    fleet_finish_read(fleet, now_ms, full);
}

static struct demand *draw_demand(struct world *world)
{
    struct demand *demand = demand_new();
    int scale = one_in(world, 4) ? 12 : 1;
    demand->size.millicpu =
        (world->is_wild ? 1000 * (1 + below(world, 4)) : 1 + below(world, 4000)) * scale;
    demand->size.memory_mb =
        world->is_wild ? 2048 << below(world, 6) : (1 + below(world, 8000)) * scale;
    demand->size.disk_mb = oddly(world, 6) ? 250LL << below(world, 2) * below(world, 27) : 0;
    while (oddly(world, 6)) {
        g_autofree char *name = numbered(world, "gpu", 7);
        amounts_add_custom(&demand->size, name, 1000 + 1000 * below(world, 3));
    }
    demand->region = one_in(world, 3) ? numbered(world, "r", 3 + world->is_wild) : NULL;
    demand->template = one_in(world, 3) ? numbered(world, "t", 2 + world->is_wild) : NULL;
    if (one_in(world, 4))
        append(&demand->labels, numbered(world, "zone=", 3));
    if (one_in(world, 12))
        append(&demand->labels, numbered(world, "name=h", world->hosts));
    if (one_in(world, 12))
        append(&demand->labels, numbered(world, "rack=", world->hosts / 10 + 1));
    while (world->options && one_in(world, 2))
        append(&demand->labels, g_strdup_printf("option%d=yes", below(world, world->options)));
    if (oddly(world, 5))
        append(&demand->features, numbered(world, "f", 3));
    demand->stream_memory = oddly(world, 8);
    demand->needs_freeze = oddly(world, 4);
    demand->is_move = oddly(world, 4);
    if (one_in(world, 3)) {
        static const char *const spreads[] = { "host", "region", "zone", "rack", "name", "none" };
        demand->spread = g_strdup(spreads[below(world, G_N_ELEMENTS(spreads))]);
        demand->group = numbered(world, "p/g", world->hosts / 40 + 1);
        demand->present_host = oddly(world, 3) ? numbered(world, "h", world->hosts) : NULL;
    }
    return demand;
}

static struct host *any_host(struct world *world)
{
    const GPtrArray *hosts = world->fleet->hosts;
    return hosts->len ? hosts->pdata[below(world, (int)hosts->len)] : NULL;
}

static void note_member(const struct site *site, void *demand)
{
    g_free(((struct demand *)demand)->present_host);
    ((struct demand *)demand)->present_host = g_strdup(site->id);
}

#define AGREE(same) \
    if (!(same))    \
    fail_msg("seed %u: not so that %s", world->seed, #same)

/* Asks every question both ways, and returns the pick. */
static struct host *compare(struct world *world, struct demand *demand, const struct host *avoid)
{
    struct fleet *fleet = world->fleet;
    int64_t read_at_ms = fleet->read_at_ms, now_ms = read_at_ms + below(world, 100), total = 0;
    struct judgement scan = { 0 };
    struct host *best = NULL;
    unsigned able = 0, eligible = 0;
    for (unsigned i = 0; i < fleet->hosts->len; i++) {
        struct host *host = fleet->hosts->pdata[i];
        AGREE(host->position == i);
        judgement_add(&scan, host, demand, read_at_ms);
        total += host_is_fenced(host, read_at_ms) ? 0 : host->total.millicpu;
        if (host == avoid)
            continue;
        able += host_could_hold(host, demand, read_at_ms);
        eligible += host_exclusion(host, demand, read_at_ms) == ELIGIBLE;
        if (host_available(host, demand, now_ms) &&
            (!best ||
             host_score(host, fleet->strategy, now_ms) > host_score(best, fleet->strategy, now_ms)))
            best = host;
    }
    AGREE(fleet_pick(fleet, demand, avoid, now_ms) == best);
    AGREE(host_index_has_eligible(fleet->index, demand, avoid) == (eligible > 0));
    AGREE(fleet->total.millicpu == total);
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    host_index_list_able(fleet->index, demand, avoid, listed, 20);
    AGREE(listed->len == MIN(able, 20));

    const struct judgement *indexed = fleet_judge(fleet, demand);
    for (int reason = 0; reason <= ELIGIBLE; reason++)
        AGREE(indexed->counts[reason] == scan.counts[reason]);
    AGREE(indexed->nearest_miss == scan.nearest_miss);
    AGREE(indexed->heard_hosts == scan.heard_hosts);
    AGREE(indexed->template_is_offered == scan.template_is_offered);
    AGREE(indexed->declared_features == scan.declared_features);
    judgement_clear(&scan);
    return best;
}

static struct world begin(struct world world, enum strategy strategy)
{
    world.random = g_rand_new_with_seed(world.seed);
    world.fleet = fleet_new(strategy);
    world.pending = g_ptr_array_new_with_free_func(pending_placement_free);
    read_fleet(&world, 1, true);
    return world;
}

static void end(struct world *world)
{
    g_ptr_array_unref(world->pending);
    fleet_free(world->fleet);
    g_rand_free(world->random);
}

static void step(struct world *world)
{
    g_autoptr(shared_demand) demand = draw_demand(world);
    if (demand->present_host && one_in(world, 2))
        group_each_site(world->fleet->groups, demand->group, note_member, demand);
    struct host *host = compare(world, demand, NULL);
    if (host && one_in(world, 5))
        host = compare(world, demand, host);
    if (host)
        g_ptr_array_add(world->pending, pending_placement_new(host, demand));
    if (world->pending->len && one_in(world, 3))
        g_ptr_array_remove_index_fast(world->pending,
                                      (unsigned)below(world, (int)world->pending->len));
    if (host && one_in(world, 10))
        fleet_doubt(world->fleet, one_in(world, 2) ? host : any_host(world));
    if (one_in(world, 10))
        read_fleet(world, 20, one_in(world, 8));
}

/* The worlds with many options have more common tags than there are marks. */
static void every_answer_is_that_of_the_plain_scan(void **state)
{
    (void)state;
    static const struct world sorts[] = {
        { .hosts = 2, .is_wild = true },
        { .hosts = 40, .is_wild = true },
        { .hosts = 300, .is_wild = true },
        { .hosts = 300, .options = 90, .is_wild = true },
        { .hosts = 300 },
    };
    for (guint32 seed = 0; seed < 20; seed++) {
        struct world world = sorts[seed % G_N_ELEMENTS(sorts)];
        world.seed = seed;
        world = begin(world, seed % 2 ? STRATEGY_PACK : STRATEGY_SPREAD);
        for (int i = 0; i < 300; i++)
            step(&world);
        end(&world);
    }
}

/* The mean number of steps for a pick, and for a refusal's judgement. */
static void count_steps(int hosts, enum strategy strategy, uint64_t means[2])
{
    enum { DEMANDS = 1000 };
    struct world world = begin((struct world){ .hosts = hosts }, strategy);
    struct fleet *fleet = world.fleet;
    uint64_t refusals = 0, judging = 0;
    for (int i = 0; i < DEMANDS; i++) {
        g_autoptr(shared_demand) demand = draw_demand(&world);
        struct host *host = fleet_pick(fleet, demand, NULL, fleet->read_at_ms);
        uint64_t before = host_index_steps(fleet->index);
        if (host)
            g_ptr_array_add(world.pending, pending_placement_new(host, demand));
        else
            refusals += fleet_judge(fleet, demand) != NULL;
        judging += host_index_steps(fleet->index) - before;
        if (i % 100 == 99)
            g_ptr_array_set_size(world.pending, 0);
    }
    means[0] = (host_index_steps(fleet->index) - judging) / DEMANDS;
    means[1] = judging / MAX(refusals, 1);
    end(&world);
}

static void fleet_of_twenty_times_the_size_takes_only_a_few_times_the_steps(void **state)
{
    (void)state;
    for (enum strategy strategy = STRATEGY_SPREAD; strategy <= STRATEGY_PACK; strategy++) {
        uint64_t small[2], large[2];
        count_steps(1000, strategy, small);
        count_steps(20000, strategy, large);
        assert_in_range(large[0], 1, 4 * small[0]);
        assert_in_range(large[1], 1, 4 * small[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_answer_is_that_of_the_plain_scan),
        cmocka_unit_test(fleet_of_twenty_times_the_size_takes_only_a_few_times_the_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
