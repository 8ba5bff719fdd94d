#include "embedded/maintenance.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "embedded/cluster.h"
#include "embedded/server.h"

enum { RECOVERY_WAIT_MS = 3600000 };

/* Not the usual one, so that a controller which shares this server through --database cannot find
 * it. What it wrote after the dump had begun would be lost. */
#define PRIVATE_PORT "5431"

/* Our programs reach a server through the descriptor of its cluster, which they inherit. */
#define CONNECT "--host", INHERITED_CLUSTER_PATH, "--port", PRIVATE_PORT
#define PSQL "psql", CONNECT, "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"
#define DUMP_NAME "tenure-upgrade.sql"

struct workplace {
    char *data_dir;
    int data_fd;
    struct database_server server;
};

static bool start(struct database_server *server, char **error)
{
    return server_start(server, error) && server_await(server, RECOVERY_WAIT_MS, error);
}

static bool open_workplace(struct workplace *place, const char *data_dir, char **error)
{
    *place = (struct workplace){ g_canonicalize_filename(data_dir, NULL), -1,
                                 DATABASE_SERVER_ON(PRIVATE_PORT) };
    place->data_fd = data_dir_take(place->data_dir, error);
    return place->data_fd >= 0 &&
           cluster_open(&place->server.cluster, place->data_dir, place->data_fd, error);
}

static void close_workplace(struct workplace *place)
{
    server_close(&place->server);
    if (place->data_fd >= 0)
        close(place->data_fd);
    g_free(place->data_dir);
}

static bool run_sql(const struct cluster *cluster, const char *database, const char *sql,
                    char **error)
{
    return postgres_run(cluster, (const char *[]){ PSQL, database, "postgres", NULL }, sql, error);
}

static const char hold_brake_sql[] =
    "DO $$ BEGIN"
    "  IF to_regclass('fleet') IS NULL THEN"
    "    RAISE 'this is no dump of a database of Tenure''s';"
    "  END IF;"
    "  UPDATE fleet SET brake_mode = 'hold';"
    "  IF NOT FOUND THEN RAISE 'this dump has the tables and none of their rows'; END IF;"
    "END $$; ANALYZE;";

/* Someone may have dropped the old one, which is then the very reason for the restore. */
static const char swap_sql[] =
    "BEGIN;\n"
    "SELECT format('ALTER DATABASE tenure RENAME TO %I', :'old') FROM pg_database"
    " WHERE datname = 'tenure' \\gexec\n"
    "ALTER DATABASE tenure_restoring RENAME TO tenure; COMMIT;";

/* The dump goes into a database of its own, which takes the real one's name only once it is whole.
 * With no `old_name`, the one that it replaces is new and empty. */
static bool restore(const struct cluster *cluster, int dump_fd, const char *old_name, char **error)
{
    static const char *const load[] = { "pg_restore",
                                        CONNECT,
                                        "--username=tenure",
                                        "--dbname=tenure_restoring",
                                        "--no-owner",
                                        "--single-transaction",
                                        NULL };
    static const char discard_sql[] = "DROP DATABASE IF EXISTS tenure_restoring;";
    g_autofree char *name = g_strconcat("--set=old=", old_name ? old_name : "", NULL);
    bool restored =
        run_sql(cluster, "postgres", discard_sql, error) &&
        run_sql(cluster, "postgres", "CREATE DATABASE tenure_restoring OWNER tenure;", error) &&
        postgres_run_on_file(cluster, load, dump_fd, error) &&
        run_sql(cluster, "tenure_restoring", hold_brake_sql, error) &&
        (old_name || run_sql(cluster, "postgres", "DROP DATABASE tenure;", error)) &&
        postgres_run(cluster, (const char *[]){ PSQL, name, "postgres", "postgres", NULL },
                     swap_sql, error);
    g_autofree char *ignored = NULL;
    if (!restored)
        run_sql(cluster, "postgres", discard_sql, &ignored);
    return restored;
}

/* Gives -1 and *error for anything but the kind of dump that docs/backup.md makes. */
static int open_dump(const char *path, char **error)
{
    static const char magic[] = "PGDMP";
    char start[sizeof magic] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail_errno("read the dump", error);
    } else if (pread(fd, start, strlen(magic), 0) < 0 || strcmp(start, magic) != 0) {
        *error = g_strdup_printf("%s is not a file from `pg_dump --format=custom`", path);
        close(fd);
        fd = -1;
    }
    return fd;
}

static bool has_cluster(const char *data_dir)
{
    g_autofree char *cluster = cluster_path(data_dir);
    return access(cluster, F_OK) == 0;
}

bool embedded_restore(const char *data_dir, const char *dump_path, char **kept, char **error)
{
    int dump_fd = open_dump(dump_path, error);
    if (dump_fd < 0)
        return false;
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    *kept = has_cluster(data_dir) ? g_date_time_format(now, "tenure_until_%Y%m%d_%H%M%S") : NULL;
    struct workplace place;
    bool restored = open_workplace(&place, data_dir, error) && start(&place.server, error) &&
                    restore(&place.server.cluster, dump_fd, *kept, error);
    close_workplace(&place);
    close(dump_fd);
    return restored;
}

/* A dump of a whole cluster makes the role postgres, which every cluster has. Blanking that line
 * lets the load stop at any real error. */
static bool blank_superuser(int dump_fd, char **error)
{
    static const char line[] = "\nCREATE ROLE postgres;", blank[] = "\n--";
    g_autoptr(GMappedFile) dump = g_mapped_file_new_from_fd(dump_fd, false, NULL);
    const char *text = dump ? g_mapped_file_get_contents(dump) : NULL;
    const char *found =
        text ? memmem(text, g_mapped_file_get_length(dump), line, strlen(line)) : NULL;
    return (found && pwrite(dump_fd, blank, strlen(blank), found - text) > 0) ||
           fail_errno("prepare the dump", error);
}

/* Gives the descriptor of a file that has no name once it is open, or -1. The old version's own
 * pg_dumpall does it: 15.20 marks columns with an option, pg_attver, which that one leaves out, and
 * which later versions would dump and then refuse. */
static int dump_cluster(const struct cluster *old, char **error)
{
    static const char file[] = "--file=" INHERITED_CLUSTER_PATH "/" DUMP_NAME;
    static const char *const dump[] = { "pg_dumpall", CONNECT, "--username=postgres",
                                        "--no-sync",  file,    NULL };
    bool dumped = postgres_run(old, dump, "", error);
    int fd = dumped ? openat(old->fd, DUMP_NAME, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (dumped && fd < 0)
        fail_errno("read the dump", error);
    unlinkat(old->fd, DUMP_NAME, 0);
    return fd;
}

/* Our tuning and the operator's are both in the file that ALTER SYSTEM writes. */
static bool copy_settings(const struct cluster *old, const struct cluster *new, char **error)
{
    int from = openat(old->fd, "postgresql.auto.conf", O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int to = openat(new->fd, "postgresql.auto.conf", O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    bool copied = copy_file_range(from, NULL, to, NULL, G_MAXINT, 0) >= 0 ||
                  fail_errno("copy postgresql.auto.conf", error);
    close(from);
    close(to);
    return copied;
}

static bool fill_new_cluster(struct workplace *place, struct database_server *new, char **error)
{
    static const char *const load[] = { PSQL, "--output=/dev/null", "postgres", "postgres", NULL };
    const struct cluster *old = &place->server.cluster;
    int dump_fd = start(&place->server, error) ? dump_cluster(old, error) : -1;
    if (dump_fd < 0)
        return false;
    server_stop(&place->server);

    bool filled = blank_superuser(dump_fd, error) &&
                  cluster_begin(&new->cluster, place->data_dir, place->data_fd, error) &&
                  copy_settings(old, &new->cluster, error) && start(new, error) &&
                  postgres_run_on_file(&new->cluster, load, dump_fd, error) &&
                  run_sql(&new->cluster, "tenure", "ANALYZE;", error);
    close(dump_fd);
    server_stop(new);
    return filled && cluster_flush(&new->cluster, error);
}

/* By dump and load, since pg_upgrade drops the settings, and fails between some versions. The two
 * clusters change places in one step, so a crash leaves one of them whole under the real name. */
static char *upgrade(struct workplace *place, char **error)
{
    const struct cluster *old = &place->server.cluster;
    struct database_server new = DATABASE_SERVER_ON(PRIVATE_PORT);
    new.cluster.uid = old->uid;
    new.cluster.gid = old->gid;
    new.cluster.path = g_strdup(INHERITED_CLUSTER_PATH);
    new.cluster.bin_dir = postgres_find_newer(old->major, error);

    g_autofree char *kept = g_strdup_printf("%s/" CLUSTER_NAME ".%d", place->data_dir, old->major);
    if (new.cluster.bin_dir && g_file_test(kept, G_FILE_TEST_EXISTS))
        *error = g_strdup_printf("%s is in the way; move or remove it", kept);
    bool upgraded = !*error && fill_new_cluster(place, &new, error);
    if (upgraded && renameat2(place->data_fd, CLUSTER_NAME, place->data_fd, UNFINISHED_NAME,
                              RENAME_EXCHANGE) != 0)
        upgraded = fail_errno("put the new database in place", error);

    g_autofree char *ignored = NULL;
    if (!upgraded)
        cluster_discard_unfinished(&new.cluster, place->data_dir, place->data_fd, &ignored);
    if (upgraded && renameat(place->data_fd, UNFINISHED_NAME, AT_FDCWD, kept) != 0) {
        g_free(kept);
        kept = g_build_filename(place->data_dir, UNFINISHED_NAME, NULL);
    }
    fsync(place->data_fd);
    server_close(&new);
    return upgraded ? g_steal_pointer(&kept) : NULL;
}

char *embedded_upgrade(const char *data_dir, char **error)
{
    if (!has_cluster(data_dir)) {
        fail_errno("find " CLUSTER_NAME " in it", error);
        return NULL;
    }
    struct workplace place;
    char *kept = open_workplace(&place, data_dir, error) ? upgrade(&place, error) : NULL;
    close_workplace(&place);
    return kept;
}
