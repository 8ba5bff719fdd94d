#include "embedded/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "embedded/socket.h"

enum { DATA_LOCK_WAIT_MS = 1000, CLUSTER_LOCK_WAIT_MS = 60000, LOCK_POLL_US = 10000 };
enum { SMALL_FILE_BYTES = 4096 };

/* One statement a line. The sizes suit 50,000 hosts, whose rows are rewritten every few seconds and
 * so need eager vacuuming. They go through ALTER SYSTEM, so an operator can change them likewise.
 */
static const char setup_sql[] = "CREATE ROLE tenure LOGIN\n"
                                "CREATE ROLE tenure_reader LOGIN\n"
                                "CREATE DATABASE tenure OWNER tenure\n"
                                "ALTER SYSTEM SET shared_buffers = '256MB'\n"
                                "ALTER SYSTEM SET work_mem = '16MB'\n"
                                "ALTER SYSTEM SET max_wal_size = '2GB'\n"
                                "ALTER SYSTEM SET random_page_cost = 1.1\n"
                                "ALTER SYSTEM SET autovacuum_naptime = '10s'\n"
                                "ALTER SYSTEM SET autovacuum_vacuum_cost_limit = 2000\n"
                                "ALTER SYSTEM SET max_parallel_workers_per_gather = 0\n"
                                "ALTER SYSTEM SET jit = off\n"
                                "ALTER SYSTEM SET log_checkpoints = off\n"
                                "ALTER SYSTEM SET log_min_messages = log\n"
                                "ALTER SYSTEM SET log_min_error_statement = panic\n"
                                "ALTER SYSTEM SET log_line_prefix = ''\n";

bool fail_errno(const char *action, char **error)
{
    *error = g_strdup_printf("cannot %s: %s", action, g_strerror(errno));
    return false;
}

static bool lock_within(int fd, int64_t wait_ms)
{
    int64_t deadline_ms = monotonic_ms() + wait_ms;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || monotonic_ms() >= deadline_ms)
            return false;
        g_usleep(LOCK_POLL_US);
    }
    return true;
}

/* Empty if it cannot be read. */
static char *read_small(int dir_fd, const char *name, char text[SMALL_FILE_BYTES])
{
    int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, SMALL_FILE_BYTES - 1);
    text[MAX(size, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

/* The number that the file starts with, or 0. */
static int read_number(int dir_fd, const char *name)
{
    char text[SMALL_FILE_BYTES];
    return (int)strtol(read_small(dir_fd, name, text), NULL, 10);
}

static bool run_tool(const char *const *argv, char **error)
{
    g_autofree char *complaint = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &complaint,
                 &status, NULL);
    if (status != 0)
        *error = g_strdup_printf("%s failed: %s", argv[0], complaint ? complaint : "not found");
    return status == 0;
}

int data_dir_take(const char *data_dir, char **error)
{
    /* Root's server runs as another user, who has to pass through. */
    if (g_mkdir_with_parents(data_dir, geteuid() == 0 ? 0711 : 0700) != 0) {
        fail_errno("create it", error);
        return -1;
    }
    int fd = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        fail_errno("open it", error);
        return -1;
    }
    if (lock_within(fd, DATA_LOCK_WAIT_MS))
        return fd;

    if (errno == EWOULDBLOCK)
        *error =
            g_strdup("it is in use by another tenured; stop that one first (a second controller "
                     "needs another --data-dir, or the first one's server as --database)");
    else
        fail_errno("lock it", error);
    close(fd);
    return -1;
}

/* Hidden files and lost+found come with a fresh home directory or volume. */
static bool check_vacant(const char *data_dir, int data_fd, char **error)
{
    int major = read_number(data_fd, "PG_VERSION");
    if (major) {
        *error = g_strdup_printf("it is a PostgreSQL cluster (major version %d) that tenured did "
                                 "not make; start that yourself and name it with --database",
                                 major);
        return false;
    }

    g_autoptr(GDir) dir = g_dir_open(data_dir, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (name[0] == '.' || g_str_equal(name, "lost+found") || g_str_equal(name, UNFINISHED_NAME))
            continue;
        *error = g_strdup_printf("it is not empty (it holds %s) and has no database of ours; "
                                 "choose an empty or a new directory",
                                 name);
        return false;
    }
    return true;
}

/* PostgreSQL refuses root. Root therefore runs it as whoever owns `owned`, or a system account. */
static bool choose_user(struct cluster *cluster, const struct stat *owned, char **error)
{
    cluster->uid = geteuid() == 0 ? owned->st_uid : geteuid();
    cluster->gid = geteuid() == 0 ? owned->st_gid : getegid();
    if (geteuid() != 0)
        return true;

    const struct passwd *account = cluster->uid ? getpwuid(cluster->uid) : NULL;
    if (!account)
        account = getpwnam("postgres");
    if (!account)
        account = getpwnam("nobody");
    if (!account) {
        *error = g_strdup("PostgreSQL cannot run as root, and there is no user postgres or nobody");
        return false;
    }
    cluster->uid = account->pw_uid;
    cluster->gid = account->pw_gid;
    return true;
}

/* Whether the server's user can follow path as it is spelled. */
static bool passable(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *real = realpath(parent, NULL);
    struct stat found;
    if (geteuid() != 0 || g_str_equal(path, "/"))
        return true;
    return real && g_str_equal(real, parent) && stat(parent, &found) == 0 &&
           (found.st_mode & S_IXOTH) && passable(parent);
}

/* What a killed controller left running has been told to stop. The lock is free once it has. */
static bool lock_cluster(struct cluster *cluster, int data_fd, const char *name, char **error)
{
    if (cluster->fd >= 0)
        close(cluster->fd);
    cluster->fd = openat(data_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (cluster->fd < 0 && errno == EACCES) {
        *error = g_strdup("its database is another user's; run as that user or as root");
        return false;
    }
    if (cluster->fd < 0)
        return fail_errno("open " CLUSTER_NAME " in it", error);
    if (lock_within(cluster->fd, 0))
        return true;

    log_info("waiting for the previous database server to stop");
    if (lock_within(cluster->fd, CLUSTER_LOCK_WAIT_MS))
        return true;
    *error = g_strdup_printf("it is still in use by an earlier PostgreSQL server (pid %d)",
                             read_number(cluster->fd, "postmaster.pid"));
    return false;
}

bool cluster_discard_unfinished(struct cluster *cluster, const char *data_dir, int data_fd,
                                char **error)
{
    if (faccessat(data_fd, UNFINISHED_NAME, F_OK, 0) != 0)
        return true;
    g_autofree char *path = g_build_filename(data_dir, UNFINISHED_NAME, NULL);
    return lock_cluster(cluster, data_fd, UNFINISHED_NAME, error) &&
           run_tool((const char *[]){ "rm", "-rf", "--", path, NULL }, error);
}

bool cluster_begin(struct cluster *cluster, const char *data_dir, int data_fd, char **error)
{
    static const char *const initdb[] = {
        "initdb",
        "-D",
        INHERITED_CLUSTER_PATH,
        "--username=postgres",
        "--encoding=UTF8",
        "--locale=C",
        "--auth-local=trust",
        "--auth-host=reject",
        "--data-checksums",
        "--no-sync",
        NULL,
    };
    if (!cluster_discard_unfinished(cluster, data_dir, data_fd, error))
        return false;
    if (mkdirat(data_fd, UNFINISHED_NAME, 0700) != 0)
        return fail_errno("write in it", error);
    if (!lock_cluster(cluster, data_fd, UNFINISHED_NAME, error))
        return false;
    if (fchown(cluster->fd, cluster->uid, cluster->gid) != 0)
        return fail_errno("give it to an unprivileged user", error);
    return postgres_run(cluster, initdb, "", error);
}

bool cluster_flush(const struct cluster *cluster, char **error)
{
    static const char *const flush[] = { "initdb", "-D", INHERITED_CLUSTER_PATH, "--sync-only",
                                         NULL };
    return postgres_run(cluster, flush, "", error);
}

static bool create(struct cluster *cluster, const char *data_dir, int data_fd, char **error)
{
    static const char *const setup[] = {
        "postgres", "--single",           "-D",       INHERITED_CLUSTER_PATH,
        "-F",       "--exit_on_error=on", "postgres", NULL,
    };
    struct stat owned;
    if (fstat(data_fd, &owned) != 0)
        return fail_errno("examine it", error);
    if (!check_vacant(data_dir, data_fd, error) || !choose_user(cluster, &owned, error))
        return false;
    cluster->bin_dir = postgres_find(0, error);
    if (!cluster->bin_dir)
        return false;

    log_info("creating the embedded database", "data_dir", data_dir);
    if (!cluster_begin(cluster, data_dir, data_fd, error) ||
        !postgres_run(cluster, setup, setup_sql, error) || !cluster_flush(cluster, error))
        return false;
    if (renameat(data_fd, UNFINISHED_NAME, data_fd, CLUSTER_NAME) != 0 || fsync(data_fd) != 0)
        return fail_errno("put the new database in place", error);
    return true;
}

/* PostgreSQL believes its lock files if any process of its user has their pid, as one well may
 * after a reboot. A real server has the cluster as its working directory. */
static bool clear_leftover_locks(const struct cluster *cluster, const struct stat *own,
                                 char **error)
{
    int pid = read_number(cluster->fd, "postmaster.pid");
    g_autofree char *cwd = g_strdup_printf("/proc/%d/cwd", pid);
    struct stat found = { 0 };
    if (stat(cwd, &found) != 0 && errno != ENOENT)
        return true;

    if (found.st_dev == own->st_dev && found.st_ino == own->st_ino) {
        *error = g_strdup_printf("it is in use by a PostgreSQL server that tenured did not start "
                                 "(pid %d); stop that first",
                                 pid);
        return false;
    }
    unlinkat(cluster->fd, "postmaster.pid", 0);
    unlinkat(cluster->fd, SOCKET_NAME ".lock", 0);
    return true;
}

/* A copy restored from a backup often has its copier as its owner, and a looser mode. */
static bool take_ownership(const struct cluster *cluster, const struct stat *own, const char *path,
                           char **error)
{
    g_autofree char *owner = g_strdup_printf("+%u:+%u", cluster->uid, cluster->gid);
    if (own->st_uid != cluster->uid &&
        !run_tool((const char *[]){ "chown", "-hR", owner, "--", path, NULL }, error))
        return false;
    return fchmod(cluster->fd, 0700) == 0 || fail_errno("make it private", error);
}

static bool reopen(struct cluster *cluster, const char *path, int data_fd, char **error)
{
    struct stat own;
    if (!lock_cluster(cluster, data_fd, CLUSTER_NAME, error))
        return false;
    if (fstat(cluster->fd, &own) != 0)
        return fail_errno("examine it", error);

    int major = read_number(cluster->fd, "PG_VERSION");
    if (major <= 0) {
        *error = g_strdup(CLUSTER_NAME "/PG_VERSION is missing or damaged; restore a backup");
        return false;
    }
    cluster->major = major;
    cluster->bin_dir = postgres_find(major, error);
    return cluster->bin_dir && choose_user(cluster, &own, error) &&
           clear_leftover_locks(cluster, &own, error) && take_ownership(cluster, &own, path, error);
}

bool cluster_open(struct cluster *cluster, const char *data_dir, int data_fd, char **error)
{
    g_autofree char *path = cluster_path(data_dir);
    *cluster = (struct cluster){ .fd = -1 };
    cluster->path =
        g_strdup(socket_dir_usable(path) && passable(path) ? path : INHERITED_CLUSTER_PATH);

    if (faccessat(data_fd, CLUSTER_NAME, F_OK, 0) != 0 && errno == ENOENT)
        return create(cluster, data_dir, data_fd, error);
    return reopen(cluster, path, data_fd, error);
}

void cluster_close(struct cluster *cluster)
{
    if (cluster->fd >= 0)
        close(cluster->fd);
    g_free(cluster->bin_dir);
    g_free(cluster->path);
}

bool cluster_ready(const struct cluster *cluster, pid_t server)
{
    char text[SMALL_FILE_BYTES];
    read_small(cluster->fd, "postmaster.pid", text);
    return strtol(text, NULL, 10) == server && strstr(text, "\nready");
}
