#include "shim/keeping.h"

#include "base/clock.h"
#include "shim/spawn.h"
#include "shim/spec.h"
#include "shim/tree.h"

#include <fts.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KILL_LIMIT_MS = 10000, BETWEEN_KILLS_MS = 1 };

/* The kernel notes who made a pair of sockets, and gives that pid as its reader would know it. */
struct shim_fds keeping_introduce(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct shim_fds){ 0 };
    close(ends[1]);
    return (struct shim_fds){ { ends[0] }, 1 };
}

pid_t keeping_identify(const struct shim_fds *fds)
{
    struct ucred maker = { 0 };
    if (fds->count == 1)
        getsockopt(fds->fd[0], SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof maker });
    return maker.pid;
}

static bool order(int init_socket, enum shim_order_kind kind)
{
    struct shim_order message = { kind };
    return shim_send(init_socket, &message, sizeof message, NULL);
}

bool keeping_begin(int init_socket, pid_t init, enum freezer frozen_by)
{
    if (init <= 0 || !order(init_socket, ORDER_KEEP))
        return false;
    tree_kill_below(init);
    if (frozen_by && !freezer_thaw(frozen_by, false))
        return false;

    for (int64_t give_up_ms = monotonic_ms() + KILL_LIMIT_MS; monotonic_ms() < give_up_ms;) {
        struct shim_report report;
        poll(&(struct pollfd){ init_socket, POLLIN }, 1, BETWEEN_KILLS_MS);
        if (shim_receive(init_socket, &report, sizeof report, NULL) == RECEIPT_CLOSED)
            return false;
        if (report.cause == CAUSE_STOPPED)
            return order(init_socket, ORDER_START);
        tree_kill_below(init);
    }
    return false;
}

static void empty_scratch(void)
{
    FTS *walk = fts_open((char *[]){ "/tmp", "/dev/shm", NULL }, FTS_PHYSICAL | FTS_XDEV, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_level == FTS_ROOTLEVEL)
            continue;
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_accpath, S_IRWXU);
        else
            remove(entry->fts_accpath);
    }
}

static void remove_shared_memory(void)
{
    struct shm_info totals;
    struct shmid_ds segment;
    for (int index = shmctl(0, SHM_INFO, (void *)&totals); index >= 0; index--)
        shmctl(shmctl(index, SHM_STAT_ANY, &segment), IPC_RMID, NULL);
}

void keeping_free_memory(void)
{
    /* Without bubblewrap, all of these are the host's. */
    pid_t pid = spec_text("wrapper") ? fork() : -1;
    if (pid == 0) {
        if (spawn_enter() && chdir("/") == 0) {
            empty_scratch();
            remove_shared_memory();
        }
        _exit(EXIT_SUCCESS);
    }
    if (pid > 0)
        waitpid(pid, NULL, 0);
}
