#include "agent/state.h"

#include "base/id.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FORMAT "1"

enum { SECRET_BYTES = 32 };

bool state_write_durably(const char *path, const char *text, GError **error)
{
    return g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    S_IRUSR | S_IWUSR, error);
}

/* The file's text, which is first_text if there was no such file. */
static char *read_or_create(const char *directory, const char *name, const char *first_text,
                            GError **error)
{
    char *text = NULL;
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !state_write_durably(path, first_text, error))
        return NULL;
    return g_file_get_contents(path, &text, NULL, error) ? g_strstrip(text) : NULL;
}

static bool overwrite(const struct state_dir *state, const char *name, const char *line,
                      GError **error)
{
    g_autofree char *path = g_build_filename(state->path, name, NULL);
    g_autofree char *text = g_strconcat(line, "\n", NULL);
    return state_write_durably(path, text, error);
}

/* A file that holds no number is damaged rather than later, and must not keep the agent from its
 * sandboxes. */
static bool check_format(const struct state_dir *state, GError **error)
{
    g_autofree char *format = read_or_create(state->path, "format", FORMAT "\n", error);
    if (format && !g_ascii_isdigit(*format))
        return overwrite(state, "format", FORMAT, error);
    if (format && strcmp(format, FORMAT) != 0)
        return agent_fail(error,
                          "%s has format %.20s, and this agent knows only format " FORMAT
                          ": run the release that wrote it, or a later one",
                          state->path, format);
    return format != NULL;
}

static bool find_id(struct state_dir *state, const char *wanted, GError **error)
{
    g_autofree char *path = g_build_filename(state->path, "id", NULL);
    if (g_file_get_contents(path, &state->id, NULL, NULL) && is_id(g_strstrip(state->id)))
        return !wanted || strcmp(wanted, state->id) == 0 ||
               agent_fail(
                   error,
                   "%s belongs to host \"%s\", not \"%s\": leave out --id, or give another "
                   "--state-dir. To rename the host, drain it until it is empty, stop its agent "
                   "and delete %s",
                   state->path, state->id, wanted, path);
    g_free(state->id);
    state->id = g_strdup(wanted ? wanted : g_get_host_name());
    if (!is_id(state->id))
        return agent_fail(error,
                          "the machine's name \"%s\" is no id: give --id, which takes " ID_RULE,
                          state->id);
    return overwrite(state, "id", state->id, error);
}

static bool find_holder(struct state_dir *state, GError **error)
{
    guchar random[SECRET_BYTES];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return agent_fail(error, "cannot get random bytes: %s", g_strerror(errno));
    g_autofree char *fresh = g_base64_encode(random, sizeof random);
    const char *secret = state->secret = read_or_create(state->secrets, "holder", fresh, error);
    g_autofree char *boot_id = NULL;
    if (!secret || !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, error))
        return false;
    state->holder =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (guchar *)secret, strlen(secret), boot_id, -1);
    return true;
}

static bool make_private(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, S_IRWXU) == 0 ||
           agent_fail(error, "cannot create %s: %s", path, g_strerror(errno));
}

static bool take_lock(struct state_dir *state, GError **error)
{
    g_autofree char *path = g_build_filename(state->secrets, "lock", NULL);
    state->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (state->lock < 0)
        return agent_fail(error, "cannot open %s: %s", path, g_strerror(errno));
    /* Unlike flock's, this lock is not shared with a child that is still on its way to exec. */
    return lockf(state->lock, F_TLOCK, 0) == 0 ||
           agent_fail(error, "another agent is using %s; give each its own --state-dir",
                      state->path);
}

static bool lay_out(struct state_dir *state, GError **error)
{
    return check_format(state, error) && make_private(state->copies, error) &&
           make_private(state->trials, error) && make_private(state->trash, error);
}

bool state_open(struct state_dir *state, const char *path, const char *id, GError **error)
{
    *state = (struct state_dir){ .lock = -1, .has_trash = true };
    if (!make_private(path, error))
        return false;
    state->path = realpath(path, NULL);
    if (!state->path)
        return agent_fail(error, "cannot use %s: %s", path, g_strerror(errno));
    state->secrets = g_build_filename(state->path, "secrets", NULL);
    state->copies = g_build_filename(state->path, "copies", NULL);
    state->trials = g_build_filename(state->path, "trials", NULL);
    state->trash = g_build_filename(state->path, "trash", NULL);
    return make_private(state->secrets, error) && take_lock(state, error) &&
           lay_out(state, error) && find_id(state, id, error) && find_holder(state, error);
}

bool state_visit(struct state_dir *state, const char *path, const char *id, GError **error)
{
    *state = (struct state_dir){ .path = strdup(path), .lock = -1 };
    state->secrets = g_build_filename(path, "secrets", NULL);
    g_autofree char *lock = g_build_filename(state->secrets, "lock", NULL);
    state->lock = open(lock, O_RDWR | O_CLOEXEC);
    if (state->lock < 0)
        return agent_fail(error, "cannot open %s: %s; give the agent's --state-dir, as its user",
                          lock, g_strerror(errno));
    return find_id(state, id, error);
}

bool state_take_over(struct state_dir *state, pid_t *agent)
{
    struct flock held = { .l_type = F_WRLCK };
    if (lockf(state->lock, F_TLOCK, 0) == 0)
        return true;
    *agent = fcntl(state->lock, F_GETLK, &held) == 0 && held.l_type != F_UNLCK ? held.l_pid : 0;
    return false;
}

void state_restore(struct state_dir *state)
{
    struct stat lock;
    if (!make_private(state->secrets, NULL) || !lay_out(state, NULL))
        return;
    if (fstat(state->lock, &lock) < 0 || lock.st_nlink == 0) {
        close(state->lock);
        take_lock(state, NULL);
    }
    g_free(read_or_create(state->path, "id", state->id, NULL));
    g_free(read_or_create(state->secrets, "holder", state->secret, NULL));
}

void state_close(struct state_dir *state)
{
    if (state->lock >= 0)
        close(state->lock);
    free(state->path);
    g_free(state->secrets);
    g_free(state->copies);
    g_free(state->trash);
    g_free(state->trials);
    g_free(state->id);
    g_free(state->holder);
    g_free(state->secret);
}

void state_discard(struct state_dir *state, const char *path)
{
    g_autofree char *name = g_uuid_string_random();
    g_autofree char *target = g_build_filename(state->trash, name, NULL);
    /* Moving a directory takes the right to write it, which its sandbox may have given up. */
    if (chmod(path, S_IRWXU) == 0 && rename(path, target) == 0)
        state->has_trash = true;
}

void state_sweep(struct state_dir *state)
{
    if (!state->has_trash || (state->sweeper && waitpid(state->sweeper, NULL, WNOHANG) == 0))
        return;
    char *argv[] = { "/bin/sh", "-c",
                     "sweep() { rm -rf --one-file-system ./*; }; "
                     "sweep 2>/dev/null || { chmod -R u+rwX .; sweep; }",
                     NULL };
    char *environment[] = { "PATH=/usr/bin:/bin", NULL };
    state->has_trash = !g_spawn_async(state->trash, argv, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                      NULL, NULL, &state->sweeper, NULL);
}
