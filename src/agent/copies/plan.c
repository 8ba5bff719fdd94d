#include "agent/copies/plan.h"

#include <string.h>
#include <sys/param.h>

enum { TICK_MIN_MS = 50, TICKS_PER_INTERVAL = 20 };

/* A shim may be in one hook of ten seconds when it is told to stop, and then run another. */
enum { PATIENCE_LOOKS = 5, HOOK_PATIENCE_LOOKS = 23 };

static const char *const row_names[] = {
    [ROW_CREATING] = "creating", [ROW_STARTING] = "starting", [ROW_RUNNING] = "running",
    [ROW_PAUSED] = "paused",     [ROW_LOST] = "lost",         [ROW_STOPPING] = "stopping",
};

enum row_status plan_row_status(const char *name)
{
    enum row_status row = ROW_CREATING;
    while (row < ROW_UNFAMILIAR && strcmp(name, row_names[row]) != 0)
        row++;
    return row;
}

bool plan_is_live(enum copy_phase phase)
{
    return phase > COPY_PREPARED && phase < COPY_ENDED;
}

bool plan_may_move_deadline(enum row_status row, bool told_to_stop)
{
    return row != ROW_UNLISTED && (row != ROW_STOPPING || told_to_stop);
}

static enum step step_when_ended(const struct copy_facts *facts)
{
    /* A short program can end before its start has been reported. The caller of the create still
     * waits to hear that it ran, so `running` is reported first, and the end after it. */
    if (facts->ran && !facts->run_reported && facts->row <= ROW_STARTING)
        return STEP_REPORT_RUNNING;
    if (facts->row == ROW_CREATING)
        return STEP_CLAIM; /* only a claimed row can be ended */
    if (facts->awaits_trial)
        return STEP_NOTHING;
    return facts->ended_well ? STEP_REPORT_DELETED : STEP_REPORT_FAILED;
}

/* A new agent leaves the row as it is until it knows better. */
static bool row_mistakes_serving(const struct copy_facts *facts)
{
    return facts->serving && facts->row_serving && facts->serving != facts->row_serving;
}

static enum step step_when_wanted(const struct copy_facts *facts)
{
    enum row_status row = facts->row;
    bool has_news = facts->turns != facts->turns_told;
    switch (facts->phase) {
    case COPY_ABSENT:
        return row == ROW_CREATING ? STEP_CLAIM : STEP_REPORT_FAILED;
    case COPY_PREPARED:
        if (row == ROW_CREATING || (row == ROW_STARTING && facts->needs_new_claim))
            return STEP_CLAIM;
        return row == ROW_STARTING || row == ROW_LOST ? STEP_START : STEP_REPORT_FAILED;
    case COPY_RUNNING:
        if (row != ROW_RUNNING || has_news || row_mistakes_serving(facts))
            return STEP_REPORT_RUNNING;
        return facts->restart_due ? STEP_RESTART : STEP_NOTHING;
    case COPY_PAUSED:
        if (row == ROW_CREATING)
            return STEP_CLAIM;
        return row == ROW_PAUSED && !has_news ? STEP_NOTHING : STEP_REPORT_PAUSED;
    case COPY_ENDED:
        return step_when_ended(facts);
    default:
        return row == ROW_CREATING ? STEP_CLAIM : STEP_NOTHING;
    }
}

static enum step step_towards_row(const struct copy_facts *facts)
{
    switch (facts->row) {
    case ROW_UNLISTED:
        return plan_is_live(facts->phase) ? STEP_ASK : STEP_NOTHING;
    case ROW_UNFAMILIAR:
        return STEP_NOTHING;
    case ROW_STOPPING:
        /* A prepared copy has run nothing, but the answer to its claim may still arrive and start
         * it. So it is stopped like a live one before it is reported deleted. */
        if (facts->phase == COPY_ABSENT || facts->phase == COPY_ENDED)
            return STEP_REPORT_DELETED;
        return STEP_STOP;
    default:
        return step_when_wanted(facts);
    }
}

static bool has_failing_stop_to_tell(const struct copy_facts *facts)
{
    enum row_status row = facts->row;
    bool host_may_repeat =
        row == ROW_STARTING || row == ROW_RUNNING || row == ROW_PAUSED || row == ROW_STOPPING;
    return facts->stop_failing && plan_is_live(facts->phase) && host_may_repeat &&
           facts->stop_told_as != row;
}

enum step plan_step(const struct copy_facts *facts)
{
    enum step step = step_towards_row(facts);
    bool row_is_true = step == STEP_NOTHING || step == STEP_STOP;
    return row_is_true && has_failing_stop_to_tell(facts) ? STEP_REPORT_STOP_FAILING : step;
}

int64_t plan_deadline_ms(const struct renewal_times *renewal, int64_t grace_ms, int64_t freeze_ms)
{
    int64_t allowed_ms = (renewal->ttl_ms + grace_ms) * 98 / 100;
    int64_t tick_ms = MAX(TICK_MIN_MS, renewal->interval_ms / TICKS_PER_INTERVAL);
    /* With a short TTL, starting freeze_ms early could freeze a healthy host's copy between two
     * renewals. Those are at most half a TTL apart, so the head start is capped at a quarter. */
    return renewal->sent_ms + allowed_ms - tick_ms - MIN(freeze_ms, allowed_ms / 4);
}

enum remedy plan_remedy(const struct shim_facts *facts, int64_t now_ms)
{
    int64_t patience = facts->has_hooks ? HOOK_PATIENCE_LOOKS : PATIENCE_LOOKS;
    if (facts->silent_looks == 0)
        return now_ms + (patience + 1) * LOOK_EVERY_MS >= facts->due_ms ? REMEDY_ASK : REMEDY_NONE;
    if (facts->silent_looks == 1)
        return REMEDY_ASK; /* the question may be only a moment old */
    return now_ms >= facts->due_ms && facts->silent_looks >= patience ? REMEDY_KILL : REMEDY_WAKE;
}
