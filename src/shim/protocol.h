/* What an agent and a shim say to each other, on a SOCK_SEQPACKET socket in the copy's
 * directory. The agent sends orders and the shim sends reports, each a fixed struct in one
 * packet. A shim and its sandbox's init use the same messages between them.
 *
 * Shims outlive upgrades, so a later agent must speak this too: never renumber or reorder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In a copy's directory, where its shim runs. */
#define SHIM_SOCKET "socket"
#define SHIM_STATE "state"   /* a shim_report; there from before the workload is started */
#define SHIM_LOG "log"       /* the main process's output; see ring.h */
#define SHIM_ERRORS "errors" /* standard error of the shim and its helpers */

/* The two halves of SHIM_LOG, each by itself. Earlier shims keep neither. */
#define SHIM_STDOUT_LOG "log.stdout"
#define SHIM_STDERR_LOG "log.stderr"

/* Descriptors that a shim, and the sandbox's init, start with. */
enum {
    SHIM_SOCKET_FD = 3,
    SHIM_SPEC_FD,
    SHIM_LOG_FD,
    SHIM_LISTENER_FD,
    SHIM_STDOUT_LOG_FD,
    SHIM_STDERR_LOG_FD,
};

/* How long a template's hook may take; less to freeze or thaw a copy that has a deadline. */
enum { SHIM_HOOK_MS = 10000, SHIM_FREEZE_MS = 2000 };

#define SHIM_NEVER INT64_MAX

enum shim_order_kind {
    ORDER_WATCH = 1, /* send a report now and at each change */
    ORDER_LIMITS,
    ORDER_STOP,
    ORDER_PAUSE,  /* answered with one report */
    ORDER_RESUME, /* likewise */
    ORDER_EXEC,   /* answered when the shell exits; hanging up before that kills it */
    ORDER_START,  /* with the first limits, from the first caller, which then watches */
    ORDER_SERVE,  /* like ORDER_EXEC, but runs tenure-helper, which EXEC_LINE then holds */
    ORDER_KEEP,   /* from a shim to init: see keeping.h */
    ORDER_DROP,   /* stop keeping the files of a copy that has ended */

    ORDER_RESTART,   /* see restart.h */
    ORDER_TERMINATE, /* from a shim to init: send the main process SIGTERM */

    ORDER_GIVE_ENV, /* write the spec's request_env to the file that comes with this, and report */
};

struct shim_limits {
    int64_t deadline_ms; /* on CLOCK_BOOTTIME: from then on the copy is frozen */
    int64_t ttl_ms;      /* from the copy's start: then it ends */
};

struct shim_order {
    int64_t kind;
    struct shim_limits limits;

    /* Earlier shims ignore these, and earlier agents leave them 0. */
    int64_t with_grace;   /* of ORDER_STOP; one without also cuts a grace short */
    int64_t not_after_ms; /* of ORDER_RESTART, on CLOCK_BOOTTIME: the end of the host's lease */
};

/* The descriptors that come with ORDER_EXEC. The shim adds the last when it passes the order on. */
enum exec_fd {
    EXEC_LINE, /* a file that holds the shell line */
    EXEC_STDIN,
    EXEC_STDOUT,
    EXEC_STDERR,
    EXEC_STDOUT_READER, /* so that what the shell leaves running never meets a broken pipe */
    EXEC_STDERR_READER,
    EXEC_CALLER,
    EXEC_FD_COUNT,
};

/* A copy that is frozen at its deadline keeps its phase. */
enum shim_phase { SHIM_STARTING = 1, SHIM_RUNNING, SHIM_PAUSED, SHIM_ENDED };

enum shim_cause {
    CAUSE_NONE,
    CAUSE_EXITED, /* this and CAUSE_START_FAILED have an exit code */
    CAUSE_STOPPED,
    CAUSE_TTL,
    CAUSE_START_FAILED,
    CAUSE_START_TIMED_OUT,
    CAUSE_TOO_LATE,
    CAUSE_FREEZE_FAILED,
    CAUSE_THAW_FAILED,
    CAUSE_KILLED,
    CAUSE_SHIM_LOST,
    CAUSE_NOT_RUNNING, /* of an exec */
    CAUSE_BUSY,        /* of an exec */
};

struct shim_report {
    int32_t phase;
    int32_t cause; /* once it is ending */
    int32_t exit_code;
    int32_t ran; /* whether it ever got past starting */

    /* Earlier shims leave these 0. */
    int64_t started_ms;    /* on CLOCK_BOOTTIME: when the TTL began to count */
    int32_t nothing_ran;   /* it ended before its main process, or start hook, could be executed */
    int32_t stop_failures; /* of the stop hook; the copy keeps its phase until that succeeds */
    int64_t serves;        /* whether it takes ORDER_SERVE */
    int64_t kept_until_ms; /* on CLOCK_BOOTTIME: it has ended, and serves its files until then */
    int32_t exits;         /* of the main process, counting those that call for a restart */
    int32_t restarts;      /* one fewer while it is down */
    int32_t restart_due;   /* it is down, and the delay has passed */
    int32_t last_exit_code, last_exit_out_of_memory;
};

struct shim_fds {
    int fd[EXEC_FD_COUNT];
    size_t count;
};

enum shim_receipt { RECEIPT_MESSAGE, RECEIPT_NOTHING_YET, RECEIPT_CLOSED };

/* Neither blocks, and fds may be NULL. A message shorter than size is filled with zeros, and a
 * longer one is cut, so fields can be added at the end. */
bool shim_send(int socket, const void *message, size_t size, const struct shim_fds *fds);
enum shim_receipt shim_receive(int socket, void *message, size_t size, struct shim_fds *fds);

void shim_fds_close(struct shim_fds *fds);

/* Closes *fd if it is open, and leaves it -1. */
void close_fd(int *fd);
