/* A small client of qemu's control protocol, QMP, by which a guest is saved, restored, stopped
 * and continued. qemu serves one client at a time and the others wait, so a freeze cannot come
 * in the middle of a restore. Failures exit. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

FILE *monitor_open(void);

/* Returns once qemu has carried out the request. `arguments` is a JSON object. */
void monitor_execute(FILE *monitor, const char *request, const char *arguments);

/* Runs `migrate` or `migrate-incoming` to its end. Memory is left out: it has a file of its own. */
void monitor_migrate(FILE *monitor, const char *request, const char *uri);

/* False while it is frozen. */
bool monitor_guest_runs(void);
