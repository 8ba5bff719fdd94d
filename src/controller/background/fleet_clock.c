#include "controller/background/fleet_clock.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "core/brake.h"

enum { OTHERS_REMEMBERED_TICKS = 20 };

struct fleet_clock {
    struct store *store;
    const struct fleet *fleet;
    struct changes *changes;
    const struct timing *timing;
    json_t *introduction; /* its name tells this controller's steps from others' */
    stepped_fn *done;
    void *caller;

    /* The fleet's row as last read, and when that reply arrived. */
    int64_t clock_ms, braked_ms, read_at_ms;
    bool braked;
};

static void learn_row(struct fleet_clock *clock, const char *document)
{
    int64_t now_ms = monotonic_ms();
    json_auto_t *row = json_loads(document, 0, NULL);
    bool braked = field_flag(row, "brake_engaged");
    if (braked != clock->braked)
        log_warn(braked ? "brake engaged: no host will be reclaimed" : "brake lifted", "silent",
                 LOG_INT(field_integer(row, "silent")), "counted",
                 LOG_INT(field_integer(row, "counted")));
    if (clock->read_at_ms &&
        g_strcmp0(field_text(row, "last_ticked_by"), field_text(clock->introduction, "controller")))
        changes_expect_others(clock->changes,
                              now_ms + OTHERS_REMEMBERED_TICKS * clock->timing->tick_ms);
    clock->braked = braked;
    clock->clock_ms = field_integer(row, "clock_ms");
    clock->braked_ms = field_integer(row, "braked_ms");
    clock->read_at_ms = now_ms;
}

static void on_stepped(void *caller, const struct answer *answer)
{
    struct fleet_clock *clock = caller;
    if (answer->document)
        learn_row(clock, answer->document);
    clock->done(clock->caller);
}

void fleet_clock_step(struct fleet_clock *clock, stepped_fn *done, void *caller)
{
    const struct timing *timing = clock->timing;
    struct brake_count count = brake_count(clock->fleet, timing);
    int64_t step_ms = fleet_clock_step_ms(timing, monotonic_ms() - clock->read_at_ms);
    int64_t braked_ms = clock->braked_ms + (count.some_renew ? step_ms : 0);

    json_t *item =
        json_pack("{s:I, s:b, s:b, s:I, s:I}", "tick_ms", (json_int_t)timing->tick_ms, "tripped",
                  count.tripped, "brake_expired",
                  step_ms && count.some_renew && braked_ms >= timing->brake_max_ms, "counted",
                  (json_int_t)count.counted, "silent", (json_int_t)count.silent);
    json_object_update(item, clock->introduction);
    /* The offer of our flags at start may have failed, so steps repeat it until one gets through.
     */
    json_object_set_new(item, "is_starting", json_boolean(!clock->read_at_ms));

    /* There is no step after a long gap. The database may have been restored meanwhile, so what we
     * last read could be far ahead of it. Zeros leave its values as they are. */
    json_object_set_new(item, "clock_ms", json_integer(step_ms ? clock->clock_ms + step_ms : 0));
    json_object_set_new(item, "braked_ms", json_integer(step_ms ? braked_ms : 0));
    clock->done = done;
    clock->caller = caller;
    store_submit(clock->store, OP_STEP_CLOCK, item, on_stepped, clock);
}

bool fleet_clock_is_braked(const struct fleet_clock *clock)
{
    return clock->braked;
}

struct fleet_clock *fleet_clock_new(struct store *store, const struct fleet *fleet,
                                    struct changes *changes, const struct timing *timing,
                                    json_t *introduction)
{
    struct fleet_clock *clock = g_new(struct fleet_clock, 1);
    *clock = (struct fleet_clock){ store, fleet, changes, timing, introduction };
    return clock;
}

void fleet_clock_free(struct fleet_clock *clock)
{
    json_decref(clock->introduction);
    g_free(clock);
}
