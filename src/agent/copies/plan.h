/* What to do next about one copy. The controller's row says what is wanted, and the copy's phase
 * says what is so. From the two, plan_step gives one step that brings them closer. There is no
 * I/O here, so the tests can go through every combination. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The status of the row with the copy's id and fencing token, in a list of the current term. */
enum row_status {
    ROW_UNLISTED,
    ROW_CREATING,
    ROW_STARTING,
    ROW_RUNNING,
    ROW_PAUSED,
    ROW_LOST,
    ROW_STOPPING,
    ROW_UNFAMILIAR, /* from a later controller */
};

enum copy_phase {
    COPY_ABSENT,
    COPY_PREPARED, /* recorded on disk, and never started */
    COPY_UNHEARD,  /* it may have a shim, which has not answered yet */
    COPY_STARTING,
    COPY_RUNNING,
    COPY_PAUSED,
    COPY_ENDED,
};

/* Whether a copy accepts connections on its published ports. One that has none stays unknown. */
enum serving { SERVING_UNKNOWN, SERVING_NO, SERVING_YES };

/* All that a step is chosen from. */
struct copy_facts {
    enum row_status row;
    enum copy_phase phase;
    bool ran;          /* its workload got past starting */
    bool run_reported; /* the controller has been told so */
    bool ended_well;   /* it counts as deleted, not failed */
    bool awaits_trial; /* whose fault its end was is not yet known */
    bool stop_failing; /* its stop hook is */

    /* The row's status when that was put in its detail, which a change of status replaces. */
    enum row_status stop_told_as;

    /* Its main process's exits plus its restarts, and that sum as the controller last heard it. */
    int turns, turns_told;
    bool restart_due;

    enum serving serving, row_serving;

    /* An earlier agent prepared it, and may have reported that it could not start. That report can
     * still land and move the sandbox, until this agent's own claim raises the row's generation. */
    bool needs_new_claim;
};

enum step {
    STEP_NOTHING,
    STEP_CLAIM,
    STEP_START,
    STEP_RESTART,
    STEP_STOP,
    STEP_ASK, /* for a verdict, through the inventory */
    STEP_REPORT_RUNNING,
    STEP_REPORT_PAUSED,
    STEP_REPORT_DELETED,
    STEP_REPORT_FAILED,
    STEP_REPORT_STOP_FAILING, /* as the detail of the status that the row has */
};

/* Only for a host that may act. */
enum step plan_step(const struct copy_facts *facts);

enum row_status plan_row_status(const char *name);

/* Whether it has, or may have, processes. */
bool plan_is_live(enum copy_phase phase);

/* Whether the row lets a renewal move the copy's deadline, and so thaw it. One that is stopping
 * does once the shim has been told to stop, after which it thaws nothing. */
bool plan_may_move_deadline(enum row_status row, bool told_to_stop);

struct renewal_times {
    int64_t sent_ms, ttl_ms, interval_ms;
};

/* When a `replace` copy's shim must begin to freeze it, unless another renewal comes. That is
 * before the controller could place it elsewhere: the TTL and the grace after the renewal was sent,
 * less an allowance for clocks, and less freeze_ms, the time that freezing may take. */
int64_t plan_deadline_ms(const struct renewal_times *renewal, int64_t grace_ms, int64_t freeze_ms);

/* A shim enforces a copy's limits, but can itself be stopped or hang. So once a second the agent
 * looks at each live copy, and questions the shim of one that is soon due to stop or freeze. */
enum { LOOK_EVERY_MS = 1000 };

struct shim_facts {
    int64_t due_ms;   /* when that is; 0 if it has been told to stop, and INT64_MAX for never */
    int silent_looks; /* since a question that it has not answered; 0 if there is none */
    bool has_hooks;   /* in which it may rightly be busy for a while */
};

enum remedy { REMEDY_NONE, REMEDY_ASK, REMEDY_WAKE, REMEDY_KILL };

/* Silence is counted in looks, so that an agent that was itself held up blames no shim. */
enum remedy plan_remedy(const struct shim_facts *facts, int64_t now_ms);
