/* Signals, for the subcommands that have something to clear up or to pass on. A handler only takes
 * a note, and interrupts whatever call is blocked, so a write to a reader that has stalled ends
 * too. SIGPIPE is ignored from then on: a closed output shows as EPIPE. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum { EXIT_SIGNAL_BASE = 128 };

/* How often a wait that does not poll signals_fd looks at `interruption`. */
enum { SIGNAL_CHECK_MS = 100 };

/* The latest signal that asked this program to end, or 0. */
extern volatile sig_atomic_t interruption;

/* Catches INT, TERM, QUIT and HUP, which ask it to end. HUP is left alone under nohup. */
void signals_catch(void);

/* Catches one more, which does not. */
void signals_catch_also(int number);

bool signal_asks_to_end(int number);

/* Readable while a signal waits to be taken; -1 before signals_catch. */
int signals_fd(void);

/* The next signal that has come, or 0. */
int signals_take(void);
