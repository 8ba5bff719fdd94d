#include "agent/drivers/shim_process.h"

#include "shim/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* The fields of /proc/PID/stat. */
enum { STAT_NAME = 1, STAT_STATE = 2, STAT_SESSION = 5, STAT_START_TIME = 21 };

static char *read_file(pid_t pid, const char *name, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

static char *read_link(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    return g_file_read_link(path, NULL);
}

/* -1 unless it lives, has a shim's name, and leads its session, as a shim's children do not. */
static int64_t birth_of(pid_t pid)
{
    g_autofree char *stat = read_file(pid, "stat", NULL);
    g_auto(GStrv) fields = g_strsplit(stat ? stat : "", " ", 0);
    if (g_strv_length(fields) <= STAT_START_TIME ||
        strcmp(fields[STAT_NAME], "(tenure-shim)") != 0 || *fields[STAT_STATE] == 'Z' ||
        strtol(fields[STAT_SESSION], NULL, 10) != pid)
        return -1;
    return strtoll(fields[STAT_START_TIME], NULL, 10) * 1000 / sysconf(_SC_CLK_TCK);
}

/* A workload can take any name, but it has a PID namespace of its own, or is trusted. */
static bool is_beside_agent(pid_t pid)
{
    struct stat owner;
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    g_autofree char *theirs = read_link(pid, "ns/pid");
    g_autofree char *ours = read_link(getpid(), "ns/pid");
    return stat(path, &owner) == 0 && owner.st_uid == geteuid() && g_strcmp0(theirs, ours) == 0;
}

static bool is_directly_in(const char *path, const char *directory)
{
    g_autofree char *parent = path ? g_path_get_dirname(path) : NULL;
    return g_strcmp0(parent, directory) == 0;
}

/* A shim's one argument is where its directory was, and it works where that is now. */
static char *name_of_copy(pid_t pid, const char *directory)
{
    size_t size;
    g_autofree char *words = read_file(pid, "cmdline", &size);
    g_autofree char *now = read_link(pid, "cwd");
    const char *was = words && strlen(words) + 1 < size ? words + strlen(words) + 1 : "";
    bool is_ours =
        *was == '/' && (is_directly_in(was, directory) || is_directly_in(now, directory));
    return is_ours ? g_path_get_basename(was) : NULL;
}

void shim_processes_find(const char *directory, shim_found_fn *found, void *context)
{
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        pid_t pid = (pid_t)strtol(entry, NULL, 10);
        int64_t born_ms = pid > 0 ? birth_of(pid) : -1;
        g_autofree char *name =
            born_ms >= 0 && is_beside_agent(pid) ? name_of_copy(pid, directory) : NULL;
        if (name)
            found(name, (struct shim_process){ pid, born_ms }, context);
    }
}

bool shim_process_signal(struct shim_process process, int signal)
{
    /* Opened before the look, so that the signal can reach no later holder of the pid. */
    int handle = process.pid ? pidfd_open(process.pid, 0) : -1;
    bool sent = handle >= 0 && birth_of(process.pid) == process.born_ms &&
                pidfd_send_signal(handle, signal, NULL, 0) == 0;
    close_fd(&handle);
    return sent;
}

char *shim_process_read_spec(struct shim_process process, const char *prefix)
{
    size_t size;
    g_autofree char *name = g_strdup_printf("fd/%d", SHIM_SPEC_FD);
    g_autofree char *spec = read_file(process.pid, name, &size);
    const char *value = NULL;
    for (const char *entry = spec; spec && entry < spec + size; entry += strlen(entry) + 1) {
        if (g_str_has_prefix(entry, prefix))
            value = entry + strlen(prefix);
    }
    return g_strdup(value);
}
