/* The state directory: what an agent leaves on disk so that the next one can carry on as the
 * same holder, with the same sandboxes. A lock keeps it to one agent at a time.
 *
 *     format            its version; an agent opens none later than its own
 *     id                the host's, whatever the machine is called later
 *     secrets/holder    with the boot id, this holder's identity
 *     secrets/token-ID  the host token that a join token was exchanged for
 *     copies/ID@TOKEN/  one copy: claim, work/, and the files of shim/protocol.h
 *     trials/           like copies/, for the agent's own checks that it can start things
 *     ports             those that are published or resting; see ports/port_pool.h
 *     trash/            being deleted
 *
 * Nothing under copies/ is synced: it has to outlive only the agent, since a reboot ends every copy
 * and makes a new holder. */
#pragma once

#include "agent/fail.h"

#include <glib.h>
#include <stdbool.h>

struct state_dir {
    char *path; /* with no symbolic link in it */
    char *secrets, *copies, *trials, *trash;
    char *id, *holder;
    char *secret; /* from which the holder is made */
    int lock;
    GPid sweeper;
    bool has_trash;
};

/* Creates it if need be. The id is the one asked for, or NULL for the one that it keeps, or else
 * the machine's name. Either way, the caller closes it. */
bool state_open(struct state_dir *state, const char *path, const char *id, GError **error);
void state_close(struct state_dir *state);

/* Opens one that an agent may be using, for its id and secrets alone. It creates nothing, and takes
 * no lock. Either way, the caller closes it. */
bool state_visit(struct state_dir *state, const char *path, const char *id, GError **error);

/* Takes the lock of a visited directory. If an agent has it, *agent is that one's pid, or 0 if that
 * is not known. */
bool state_take_over(struct state_dir *state, pid_t *agent);

/* Puts back what has been deleted since, copies apart, so that the next agent is the same holder.
 */
void state_restore(struct state_dir *state);

/* Writes a file for this user alone, whole and durably. */
bool state_write_durably(const char *path, const char *text, GError **error);

/* Moves a path in the state directory to the trash, if it exists. */
void state_discard(struct state_dir *state, const char *path);

/* Empties the trash in another process: a sandbox can leave a great many files. */
void state_sweep(struct state_dir *state);
