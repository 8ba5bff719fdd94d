#include "world.h"

#include "client/lease_tracker.h"
#include "core/brake.h"
#include "faults.h"

enum {
    START_MS = 1000000,
    CACHE_MS = 10000,
    HOSTS_PER_RACK = 2,
    WRITE_EVERY_MS = 1000,
};

struct machine {
    struct schedule schedule;
    enum fault fault;
    struct lease_tracker tracker;
    struct host *row, *cached; /* as the database has it, and as the scheduler last read it */
    int64_t horizon_ms;
    bool evicted;     /* its work has gone elsewhere, and it has not heard */
    bool writing;     /* a write has passed its check and has yet to land */
    bool stale_write; /* and began before an eviction */
    bool noticed, taken_over;
};

struct world {
    const struct design *design;
    struct timing timing;
    GRand *random;
    struct schedule database;
    bool database_up;
    struct fleet *rows, *cache;
    struct machine *machines;
    struct demand *anything;
    int64_t now_ms, clock_ms, clock_read_at_ms, renewals;
    struct tally tally;
};

static void take_renewal(struct world *world, struct machine *machine)
{
    const struct design *design = world->design;
    struct host *row = machine->row;
    row->renewed_at_ms = world->now_ms;
    row->fresh_until_ms =
        design->heartbeats ? world->now_ms + world->timing.stale_after_ms : INT64_MAX;
    row->leased_until_ms = design->leases ? world->now_ms + world->timing.lease_ttl_ms : INT64_MAX;
    row->should_renew = true;
    machine->horizon_ms = world->clock_ms + world->timing.lease_ttl_ms;
    machine->evicted = false;
    world->renewals++;
}

/* One message stands for both the heartbeat and the renewal. A lost one fails at once. */
static void keep_in_touch(struct world *world, struct machine *machine)
{
    if (!lease_tracker_attempt(&machine->tracker, world->now_ms))
        return;
    double random = world->design->jitter ? g_rand_double(world->random) : 0.5;
    if (machine->fault == FAULT_CUT_OFF || !world->database_up) {
        lease_tracker_failed(&machine->tracker, "", world->now_ms, random);
        return;
    }
    take_renewal(world, machine);
    struct tenure_lease grant = { .term = 1,
                                  .generation = world->now_ms,
                                  .ttl_ms = world->timing.lease_ttl_ms,
                                  .interval_ms = world->timing.renew_interval_ms };
    lease_tracker_granted(&machine->tracker, &grant, world->now_ms, random);
}

/* Each second a host writes to a store that it can reach even when cut off from the controller. The
 * write lands a tick after its check, or when the host's stall is over. */
static void work(struct world *world, struct machine *machine)
{
    if (machine->writing && machine->stale_write && !world->design->ownership)
        world->tally.split_brain_writes++;
    machine->writing =
        world->now_ms % WRITE_EVERY_MS == 0 &&
        (!world->design->leases || lease_tracker_may_act(&machine->tracker, world->now_ms));
    machine->stale_write = machine->evicted;
}

static void step_machine(struct world *world, struct machine *machine)
{
    enum fault before = machine->fault;
    machine->fault = schedule_at(&machine->schedule, world->now_ms - START_MS);
    if (machine->fault == FAULT_DEAD && before != FAULT_DEAD) {
        machine->tracker = lease_tracker_start(world->now_ms);
        machine->writing = machine->noticed = machine->taken_over = false;
    }
    if (machine->fault != FAULT_DEAD && machine->fault != FAULT_STALLED) {
        work(world, machine);
        keep_in_touch(world, machine);
    }
}

static void judge(struct world *world, struct machine *machine)
{
    const struct timing *timing = &world->timing;
    bool excluded = host_exclusion(machine->row, world->anything, world->now_ms) != ELIGIBLE;
    bool overdue =
        world->clock_ms > machine->horizon_ms + timing->reclaim_grace_ms + 3 * timing->tick_ms;
    if (!machine->evicted && (world->design->ownership ? overdue : excluded)) {
        machine->evicted = machine->stale_write = true;
        machine->row->should_renew = false;
        world->tally.wrong_evictions += machine->fault != FAULT_DEAD;
    }
    if (machine->fault != FAULT_DEAD)
        return;

    int64_t dead_for_ms = world->now_ms - START_MS - machine->schedule.from_ms;
    if (excluded && !machine->noticed) {
        machine->noticed = true;
        world->tally.deaths++;
        world->tally.noticed_ms += dead_for_ms;
    }
    if (machine->evicted && !machine->taken_over) {
        machine->taken_over = true;
        world->tally.taken_over_ms += dead_for_ms;
    }
}

static void read_fleet(struct world *world)
{
    for (unsigned i = 0; i < world->rows->hosts->len; i++) {
        const struct machine *machine = &world->machines[i];
        machine->cached->fresh_until_ms = machine->row->fresh_until_ms;
        machine->cached->leased_until_ms = machine->row->leased_until_ms;
    }
    fleet_finish_read(world->cache, world->now_ms, false);
}

/* One request a tick, each for one rack. */
static void schedule_request(struct world *world)
{
    unsigned racks = MAX(1, world->rows->hosts->len / HOSTS_PER_RACK);
    const struct machine *rack =
        &world->machines[(size_t)(world->tally.requests++ * 7 % racks) * HOSTS_PER_RACK];
    g_autoptr(shared_demand) demand = demand_new();
    demand->region = g_strdup(rack->row->traits->region);

    if (world->now_ms - world->cache->read_at_ms >= CACHE_MS)
        read_fleet(world);
    bool placed = fleet_pick(world->cache, demand, NULL, world->now_ms);
    if (!placed && !world->design->caches_negatives) {
        read_fleet(world);
        placed = fleet_pick(world->cache, demand, NULL, world->now_ms);
    }
    bool possible = false;
    for (int i = 0; i < HOSTS_PER_RACK; i++)
        possible |= host_exclusion(rack[i].row, demand, world->now_ms) == ELIGIBLE;
    world->tally.false_refusals += possible && !placed;
}

static void step_controller(struct world *world)
{
    world->rows->read_at_ms = world->now_ms;
    if (!brake_count(world->rows, &world->timing).tripped)
        world->clock_ms +=
            fleet_clock_step_ms(&world->timing, world->now_ms - world->clock_read_at_ms);
    world->clock_read_at_ms = world->now_ms;
    for (unsigned i = 0; i < world->rows->hosts->len; i++)
        judge(world, &world->machines[i]);
    schedule_request(world);
}

static struct host *add_host(struct fleet *fleet, unsigned number)
{
    g_autofree char *id = g_strdup_printf("host-%u", number);
    struct host *host = fleet_update(fleet, id);
    host->total = (struct amounts){ 8000, 8192, 100 };
    host->traits->region = g_strdup_printf("rack-%u", number / HOSTS_PER_RACK);
    host->sandboxes = 1;
    return host;
}

static void world_free(struct world *world)
{
    for (unsigned i = 0; i < world->rows->hosts->len; i++)
        g_rand_free(world->machines[i].schedule.random);
    g_free(world->machines);
    g_rand_free(world->database.random);
    g_rand_free(world->random);
    demand_unref(world->anything);
    fleet_free(world->rows);
    fleet_free(world->cache);
}

struct tally world_run(const struct design *design, guint32 seed, unsigned hosts, int64_t length_ms)
{
    struct world world = { design,
                           { .renew_interval_ms = 10000, .reclaim_grace_ms = 300000 },
                           g_rand_new_with_seed(seed),
                           schedule_for_database(seed),
                           true,
                           fleet_new(STRATEGY_SPREAD),
                           fleet_new(STRATEGY_SPREAD),
                           g_new(struct machine, hosts),
                           demand_new(),
                           START_MS };
    g_free(timing_complete(&world.timing));
    for (unsigned i = 0; i < hosts; i++)
        world.machines[i] =
            (struct machine){ schedule_for_host(seed, i), FAULT_NONE, lease_tracker_start(START_MS),
                              add_host(world.rows, i), add_host(world.cache, i) };

    for (; world.now_ms < START_MS + length_ms; world.now_ms += world.timing.tick_ms) {
        world.database_up = schedule_at(&world.database, world.now_ms - START_MS) == FAULT_NONE;
        world.renewals = 0;
        for (unsigned i = 0; i < hosts; i++)
            step_machine(&world, &world.machines[i]);
        if (world.database_up)
            step_controller(&world);
        /* All hosts start at the same moment, and jitter takes a few rounds to spread them. */
        if (world.now_ms > START_MS + world.timing.lease_ttl_ms)
            world.tally.busiest_tick = MAX(world.tally.busiest_tick, world.renewals);
    }
    world_free(&world);
    return world.tally;
}
