/* A program that `tenure dev` runs. It has a process group of its own, so that Ctrl-C reaches only
 * its parent, which stops things in order. If the parent dies, it gets SIGTERM. */
#pragma once

#include <glib.h>

/* All zero until started. */
struct dev_process {
    const char *name;
    GPid pid;   /* 0 unless it runs */
    int status; /* once it has ended: its exit status, or 128 + the signal */
    GIOChannel *log;
};

/* Runs argv[0] from beside this program, or quits. */
void dev_process_start(struct dev_process *process, const char *name, char **argv);

/* Copies a whole line of its standard error to ours, after its name, and gives it for the caller to
 * free. NULL if none is waiting. */
char *dev_process_relay_line(struct dev_process *process);

/* True once, when it has ended. */
gboolean dev_process_reap(struct dev_process *process);

void dev_process_signal(const struct dev_process *process, int number);
void dev_process_clear(struct dev_process *process);
