#include "embedded/program.h"

#include <errno.h>
#include <glib.h>
#include <glob.h>
#include <grp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OLDEST_MAJOR = 15, INHERITED_CLUSTER_FD = 3, OUTPUT_MAX_BYTES = 65536 };

/* Nothing of ours is passed on: not secrets, not PG* variables, not systemd's notify socket. */
static const char *const environment[] = { "PATH=/usr/bin:/bin", "LC_ALL=C", "TZ=UTC", NULL };

/* 0 unless program runs and prints something like "postgres (PostgreSQL) 15.4". */
static int major_of(const char *program)
{
    const char *argv[] = { program, "--version", NULL };
    g_autofree char *output = NULL;
    if (!g_spawn_sync(NULL, (char **)argv, (char **)environment, G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                      NULL, &output, NULL, NULL, NULL))
        return 0;
    return (int)strtol(output + strcspn(output, "0123456789"), NULL, 10);
}

static int newest_first(const void *a, const void *b)
{
    return strverscmp(*(char *const *)b, *(char *const *)a);
}

static GPtrArray *installed_servers(void)
{
    GPtrArray *servers = g_ptr_array_new_with_free_func(g_free);
    glob_t debian;
    if (glob("/usr/lib/postgresql/*/bin/postgres", 0, NULL, &debian) == 0)
        for (size_t i = 0; i < debian.gl_pathc; i++)
            g_ptr_array_add(servers, g_strdup(debian.gl_pathv[i]));
    globfree(&debian);
    g_ptr_array_sort(servers, newest_first);

    /* All that are on PATH come first: an upgrade needs two versions at once. */
    g_auto(GStrv) path = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "", ":", 0);
    for (guint i = g_strv_length(path); i-- > 0;) {
        g_autofree char *program = g_build_filename(path[i], "postgres", NULL);
        char *resolved = realpath(program, NULL);
        if (resolved)
            g_ptr_array_insert(servers, 0, resolved);
    }
    return servers;
}

char *postgres_find(int major, char **error)
{
    g_autoptr(GPtrArray) servers = installed_servers();
    g_autoptr(GString) seen = g_string_new(NULL);
    int previous = 0;
    for (guint i = 0; i < servers->len; i++) {
        int found = major_of(servers->pdata[i]);
        if (found >= OLDEST_MAJOR && (major == 0 || found == major))
            return g_path_get_dirname(servers->pdata[i]);
        if (found && found != previous)
            g_string_append_printf(seen, "%s%d", seen->len ? ", " : "", found);
        previous = found;
    }

    const char *installed = seen->len ? seen->str : "none";
    if (major == 0)
        *error = g_strdup_printf("the embedded database needs PostgreSQL %d or later (installed: "
                                 "%s); run `apt-get install postgresql`, put its programs on PATH, "
                                 "or name a server with --database",
                                 OLDEST_MAJOR, installed);
    else if (major < OLDEST_MAJOR)
        *error =
            g_strdup_printf("the data is of PostgreSQL major version %d, and %d is the oldest "
                            "supported (installed: %s); restore a dump of it with `tenure restore`",
                            major, OLDEST_MAJOR, installed);
    else
        *error = g_strdup_printf("the data is of PostgreSQL major version %d (installed: %s); "
                                 "install postgresql-%d, which `tenure upgrade-database` needs too",
                                 major, installed, major);
    return NULL;
}

char *postgres_find_newer(int major, char **error)
{
    g_autoptr(GPtrArray) servers = installed_servers();
    const char *newest = NULL;
    for (guint i = 0; i < servers->len; i++) {
        int found = major_of(servers->pdata[i]);
        if (found > major) {
            major = found;
            newest = servers->pdata[i];
        }
    }
    if (!newest)
        *error = g_strdup_printf("the data is of PostgreSQL %d, and no later major version is "
                                 "installed; install one, or put its programs on PATH",
                                 major);
    return newest ? g_path_get_dirname(newest) : NULL;
}

struct child_setup {
    const struct cluster *cluster;
    pid_t parent;
};

/* Runs between fork and exec. A change of user clears the death signal, so that comes last. */
static void prepare_child(void *argument)
{
    const struct child_setup *child = argument;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGINT, SIG_DFL);
    setsid();

    if (geteuid() == 0 && (setgroups(0, NULL) != 0 || setgid(child->cluster->gid) != 0 ||
                           setuid(child->cluster->uid) != 0)) {
        static const char words[] = "cannot change from root to an unprivileged user\n";
        (void)!write(STDERR_FILENO, words, sizeof words - 1);
        _exit(EXIT_FAILURE);
    }
    if (prctl(PR_SET_PDEATHSIG, SIGINT) != 0 || getppid() != child->parent)
        _exit(EXIT_FAILURE);
}

pid_t postgres_spawn(const struct cluster *cluster, const char *const *argv, int input_fd,
                     int output_fd, char **error)
{
    g_auto(GStrv) arguments = g_strdupv((char **)argv);
    g_free(arguments[0]);
    arguments[0] = g_build_filename(cluster->bin_dir, argv[0], NULL);

    struct child_setup child = { cluster, getpid() };
    const int inherited_as = INHERITED_CLUSTER_FD;
    g_autoptr(GError) failure = NULL;
    GPid pid;
    if (g_spawn_async_with_pipes_and_fds("/", (const char *const *)arguments, environment,
                                         G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, &child, input_fd,
                                         output_fd, output_fd, &cluster->fd, &inherited_as, 1, &pid,
                                         NULL, NULL, NULL, &failure))
        return pid;

    *error = g_strdup_printf("cannot run PostgreSQL as uid %u: %s", cluster->uid, failure->message);
    return 0;
}

static bool await_success(pid_t pid, const char *name, int output_fd, char **error)
{
    int status = -1;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
        return true;

    char output[OUTPUT_MAX_BYTES] = "";
    off_t from = MAX(0, lseek(output_fd, 0, SEEK_END) - (OUTPUT_MAX_BYTES - 1));
    (void)!pread(output_fd, output, sizeof output - 1, from);
    static const char *const marks[] = { "FATAL:", "error:", "ERROR:" };
    char *complaint = NULL;
    for (size_t i = 0; !complaint && i < G_N_ELEMENTS(marks); i++)
        complaint = strstr(output, marks[i]);
    if (complaint)
        complaint[strcspn(complaint, "\n")] = '\0';
    *error = g_strdup_printf("%s failed: %s", name, complaint ? complaint : g_strchomp(output));
    return false;
}

bool postgres_run_on_file(const struct cluster *cluster, const char *const *argv, int input_fd,
                          char **error)
{
    int output_fd = memfd_create("output", MFD_CLOEXEC);
    if (output_fd < 0) {
        *error = g_strdup_printf("cannot run %s: %s", argv[0], g_strerror(errno));
        return false;
    }
    pid_t pid = postgres_spawn(cluster, argv, input_fd, output_fd, error);
    bool succeeded = pid && await_success(pid, argv[0], output_fd, error);
    close(output_fd);
    return succeeded;
}

bool postgres_run(const struct cluster *cluster, const char *const *argv, const char *input,
                  char **error)
{
    int input_fd = memfd_create("input", MFD_CLOEXEC);
    bool written = input_fd >= 0 && pwrite(input_fd, input, strlen(input), 0) >= 0;
    if (!written)
        *error = g_strdup_printf("cannot run %s: %s", argv[0], g_strerror(errno));
    bool succeeded = written && postgres_run_on_file(cluster, argv, input_fd, error);
    close(input_fd);
    return succeeded;
}
