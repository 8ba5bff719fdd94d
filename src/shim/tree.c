#include "shim/tree.h"

#include "base/clock.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STOP_LIMIT_MS = 2000, KILL_LIMIT_MS = 10000, BETWEEN_WALKS_US = 500, PATH_BYTES = 320 };

/* The processes found by one walk, parents before their children. */
struct walk {
    pid_t *pids;
    size_t count, capacity;
    uint64_t digest;
    bool unsettled; /* something was awake, or could not be looked at */
};

static void add_pid(struct walk *walk, pid_t pid)
{
    if (walk->count == walk->capacity) {
        size_t capacity = 2 * walk->capacity + 16;
        pid_t *pids = realloc(walk->pids, capacity * sizeof *pids);
        if (!pids) {
            walk->unsettled = true;
            return;
        }
        walk->pids = pids;
        walk->capacity = capacity;
    }
    walk->pids[walk->count++] = pid;
    walk->digest = 31 * walk->digest + pid;
}

static FILE *open_thread_file(pid_t pid, const char *thread, const char *name)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task/%s/%s", pid, thread, name);
    return fopen(path, "re");
}

/* A thread in uninterruptible sleep meets the signal before it runs any code of its own. */
static bool is_at_rest(pid_t pid, const char *thread)
{
    char stat[128] = "";
    FILE *file = open_thread_file(pid, thread, "stat");
    if (!file)
        return false;
    size_t size = fread(stat, 1, sizeof stat - 1, file);
    fclose(file);
    const char *name_end = memrchr(stat, ')', size);
    return name_end && name_end + 2 < stat + size && strchr("TtZXD", name_end[2]);
}

static void add_children(struct walk *walk, pid_t pid, const char *thread)
{
    char number[16];
    FILE *file = open_thread_file(pid, thread, "children");
    if (!file) {
        walk->unsettled = true;
        return;
    }
    while (fscanf(file, "%15s", number) == 1)
        add_pid(walk, (pid_t)strtol(number, NULL, 10));
    fclose(file);
}

static void visit(struct walk *walk, pid_t pid, int signal)
{
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads) {
        walk->unsettled = true;
        return;
    }
    for (const struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.')
            continue;
        if (signal == SIGSTOP && !is_at_rest(pid, thread->d_name))
            walk->unsettled = true;
        add_children(walk, pid, thread->d_name);
    }
    closedir(threads);
    if (signal)
        kill(pid, signal);
}

/* The caller frees the pids. */
static struct walk walk_below(pid_t ancestor, int signal)
{
    struct walk walk = { 0 };
    visit(&walk, ancestor, 0);
    for (size_t i = 0; i < walk.count; i++)
        visit(&walk, walk.pids[i], signal);
    return walk;
}

static struct walk walk_tree(int signal)
{
    return walk_below(getpid(), signal);
}

bool tree_is_visible(void)
{
    return access("/proc/thread-self/children", R_OK) == 0;
}

/* A walk can miss a child that is born or adopted in a part that it has passed. So the tree counts
 * as stopped only when two walks in a row find the same processes, all stopped. */
enum tree_stop tree_stop(void)
{
    int64_t give_up_ms = monotonic_ms() + STOP_LIMIT_MS;
    enum tree_stop outcome = TREE_WAS_STOPPED;
    struct walk previous = { .unsettled = true };
    for (int walks = 1;; walks++) {
        struct walk walk = walk_tree(SIGSTOP);
        free(walk.pids);
        if (!walk.unsettled && !previous.unsettled && walk.digest == previous.digest)
            return outcome;
        if (walk.unsettled) {
            /* If this process was itself held up, the time can run out with the tree hardly tried.
             * So giving up takes a number of walks as well. */
            if (walks > 100 && monotonic_ms() > give_up_ms)
                return TREE_STILL_RUNS;
            outcome = TREE_STOPPED;
            usleep(BETWEEN_WALKS_US);
        }
        previous = walk;
    }
}

/* Children first, so that no parent sees one stopped. */
void tree_continue(void)
{
    struct walk walk = walk_tree(0);
    for (size_t i = walk.count; i > 0; i--)
        kill(walk.pids[i - 1], SIGCONT);
    free(walk.pids);
}

void tree_kill_below(pid_t ancestor)
{
    free(walk_below(ancestor, SIGKILL).pids);
}

void tree_kill(void)
{
    int64_t give_up_ms = monotonic_ms() + KILL_LIMIT_MS;
    for (;;) {
        pid_t reaped = waitpid(-1, NULL, WNOHANG);
        if (reaped < 0)
            return;
        if (reaped > 0)
            continue;
        free(walk_tree(SIGKILL).pids);
        if (monotonic_ms() > give_up_ms)
            return;
        usleep(BETWEEN_WALKS_US);
    }
}
