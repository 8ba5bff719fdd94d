/* Keeps an ended sandbox's files readable. Its disk and its root are mounted only in its own
 * namespace, and a path means what it should only there. So the sandbox is not taken down: every
 * process of the workload is killed, and init stays behind to run helpers that only read.
 *
 *     init   says which process it is, when the workload starts
 *     shim   at the end sends ORDER_KEEP, and kills all that is below init
 *     init   answers with CAUSE_STOPPED once it has no child
 *     shim   stops killing, and sends ORDER_START
 *     init   empties what the sandbox held in memory, and serves again
 */
#pragma once

#include "shim/freezer.h"
#include "shim/protocol.h"

#include <sys/types.h>

/* In init: a descriptor to send with a report, from which the shim can learn init's pid. */
struct shim_fds keeping_introduce(void);

/* In the shim: that pid, or 0. */
pid_t keeping_identify(const struct shim_fds *fds);

/* In the shim. True if only init is left, and awake. Otherwise the caller must kill it all. A
 * frozen workload is killed without being thawed. */
bool keeping_begin(int init_socket, pid_t init, enum freezer frozen_by);

/* In init, with no workload left. Frees /tmp, /dev/shm and System V's shared memory, where those
 * are the sandbox's own, since its memory_mb is no longer reserved. */
void keeping_free_memory(void);
