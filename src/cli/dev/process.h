/* A program that `tenure dev` runs. It has a process group of its own, so that Ctrl-C reaches only
 * its parent, which stops things in order. If the parent dies, it gets SIGTERM. */
#pragma once

#include <glib.h>

/* All zero until started. */
struct child {
    const char *name;
    GPid pid;   /* 0 unless it runs */
    int status; /* once it has ended: its exit status, or 128 + the signal */
    GIOChannel *log;
};

/* Runs argv[0] from beside this program, or quits. */
void child_start(struct child *child, const char *name, char **argv);

/* Copies a whole line of its standard error to ours, after its name, and gives it for the caller to
 * free. NULL if none is waiting. */
char *child_relay_line(struct child *child);

/* True once, when it has ended. */
gboolean child_reap(struct child *child);

void child_signal(const struct child *child, int number);
void child_clear(struct child *child);
