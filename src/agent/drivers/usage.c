#include "agent/drivers/usage.h"

#include "agent/drivers/shim_process.h"

#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum { STAT_STATE, STAT_FIRST_TIME = 11, STAT_LAST_TIME = 14, STAT_RESIDENT_PAGES = 21 };

G_GNUC_PRINTF(1, 2)
static char *read_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

/* -1 if there is no text, or no such label in it. */
static int64_t number_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoll(found + strlen(label), NULL, 10) : -1;
}

/* Processes */

struct search {
    const char *name;
    struct shim_process shim;
};

static void note_shim(const char *name, struct shim_process process, void *context)
{
    struct search *search = context;
    if (strcmp(name, search->name) == 0 &&
        (!search->shim.pid || process.born_ms < search->shim.born_ms))
        search->shim = process;
}

static void add_children(GArray *pids, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
    for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
        g_autofree char *children = read_text("%s/%s/children", path, thread);
        char *rest = children;
        for (pid_t child; rest && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
            g_array_append_val(pids, child);
    }
}

/* A process's times include those of the children that it has reaped. Pages that processes share
 * are divided among them, where the kernel lets the agent see that. */
static void add_process(struct copy_usage *usage, pid_t pid)
{
    g_autofree char *stat = read_text("/proc/%d/stat", pid);
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(name_end ? name_end + strlen(") ") : "", " ", 0);
    if (g_strv_length(fields) <= STAT_RESIDENT_PAGES)
        return;
    for (int field = STAT_FIRST_TIME; field <= STAT_LAST_TIME; field++)
        usage->cpu_seconds += g_ascii_strtod(fields[field], NULL) / (double)sysconf(_SC_CLK_TCK);
    usage->processes += *fields[STAT_STATE] != 'Z';

    g_autofree char *maps = read_text("/proc/%d/smaps_rollup", pid);
    int64_t share_kb = number_after(maps, "\nPss:");
    int64_t resident_pages = strtoll(fields[STAT_RESIDENT_PAGES], NULL, 10);
    usage->memory_bytes += share_kb >= 0 ? share_kb * 1024 : resident_pages * sysconf(_SC_PAGESIZE);
}

/* A cgroup also knows of files in memory, and of processes that nobody waited for. */
static void prefer_cgroup(struct copy_usage *usage, const char *root, const char *name)
{
    g_autofree char *cpu = read_text("%s/%s/cpu.stat", root, name);
    g_autofree char *memory = read_text("%s/%s/memory.current", root, name);
    g_autofree char *details = read_text("%s/%s/memory.stat", root, name);
    int64_t used_us = number_after(cpu, "usage_usec ");
    int64_t idle_cache_bytes = number_after(details, "\ninactive_file ");
    if (used_us >= 0)
        usage->cpu_seconds = (double)used_us / G_USEC_PER_SEC;
    if (memory && idle_cache_bytes >= 0)
        usage->memory_bytes = MAX(number_after(memory, "") - idle_cache_bytes, 0);
}

/* The disk */

int64_t usage_bytes_under(const char *directory)
{
    g_autoptr(GHashTable) linked = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    FTS *walk = fts_open((char *[]){ (char *)directory, NULL },
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    int64_t bytes = 0;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            continue;
        const struct stat *file = entry->fts_statp;
        gint64 inode = (gint64)file->st_ino;
        if (S_ISDIR(file->st_mode) || file->st_nlink < 2 ||
            g_hash_table_add(linked, g_memdup2(&inode, sizeof inode)))
            bytes += file->st_blocks * S_BLKSIZE;
    }
    if (walk)
        fts_close(walk);
    return bytes;
}

/* A disk's file lags behind what is written to it, so its file system is asked, which only the
 * sandbox's outermost process has mounted. Not so under fuse2fs, which may be frozen. */
static int64_t disk_in_use(const char *directory, struct shim_process shim, pid_t outermost)
{
    g_autofree char *work = g_build_filename(directory, "work", NULL);
    g_autofree char *size = shim_process_read_spec(shim, "disk_mb=");
    g_autofree char *fuse2fs = shim_process_read_spec(shim, "fuse2fs=");
    g_autofree char *mounted = g_strdup_printf("/proc/%d/cwd/work", outermost);
    struct statvfs disk;
    if (size && !fuse2fs && statvfs(mounted, &disk) == 0)
        return (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize);
    return usage_bytes_under(work);
}

bool usage_read(const char *directory, const char *cgroup_root, bool with_disk,
                struct copy_usage *usage)
{
    g_autofree char *copies = g_path_get_dirname(directory);
    g_autofree char *name = g_path_get_basename(directory);
    struct search search = { name };
    *usage = (struct copy_usage){ 0 };
    shim_processes_find(copies, note_shim, &search);
    if (!search.shim.pid)
        return false;

    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    add_children(pids, search.shim.pid);
    for (guint i = 0; i < pids->len; i++) {
        add_process(usage, g_array_index(pids, pid_t, i));
        add_children(pids, g_array_index(pids, pid_t, i));
    }
    if (usage->processes == 0)
        return false;
    if (cgroup_root)
        prefer_cgroup(usage, cgroup_root, name);
    if (with_disk)
        usage->disk_bytes = disk_in_use(directory, search.shim, g_array_index(pids, pid_t, 0));
    return true;
}
