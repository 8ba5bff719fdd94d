#include "agent/copies/shims.h"

#include "agent/fail.h"
#include "shim/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 512 };

int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("tenure", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, bytes, size, 0) != (ssize_t)size)
        close_fd(&fd);
    return fd;
}

/* Binds or connects. An address holds 107 bytes, so it names the directory by descriptor. */
static int open_socket(const char *directory, bool listens)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int handle = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (handle < 0)
        return -1;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SHIM_SOCKET, handle);
    if (listens)
        unlinkat(handle, SHIM_SOCKET, 0);

    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct sockaddr *name = (struct sockaddr *)&address;
    bool opened = fd >= 0 && (listens ? bind(fd, name, sizeof address) == 0 && !listen(fd, BACKLOG)
                                      : connect(fd, name, sizeof address) == 0);
    int cause = errno;
    if (!opened)
        close_fd(&fd);
    close(handle);
    errno = cause;
    return fd;
}

int shims_connect(const char *directory, bool *gone)
{
    int fd = open_socket(directory, false);
    *gone = fd < 0 && (errno == ECONNREFUSED || errno == ENOENT || errno == ENOTDIR);
    return fd;
}

/* Gives an error number. The shim gets nothing of the agent's: no variable, descriptor or signal
 * handling, and not its process group, which a terminal signals. */
static int spawn_shim(const char *program, const char *directory, int listener, int spec)
{
    g_autofree char *errors = g_build_filename(directory, SHIM_ERRORS, NULL);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, listener, SHIM_SOCKET_FD);
    posix_spawn_file_actions_adddup2(&files, spec, SHIM_SPEC_FD);
    posix_spawn_file_actions_addclosefrom_np(&files, SHIM_SPEC_FD + 1);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors, O_WRONLY | O_CREAT | O_APPEND,
                                     S_IRUSR | S_IWUSR);

    sigset_t all;
    memset(&all, UCHAR_MAX, sizeof all); /* sigfillset would leave two of libc's ignored */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);

    char *argv[] = { (char *)program, (char *)directory, NULL };
    int failure = posix_spawn(NULL, program, &files, &attributes, argv, (char *[]){ NULL });
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

int shims_spawn(const char *program, const char *directory, const GString *spec, GError **error)
{
    int listener = open_socket(directory, true);
    int start_fd = listener < 0 ? -1 : open_socket(directory, false);
    int spec_fd = start_fd < 0 ? -1 : memory_file(spec->str, spec->len);
    int failure = spec_fd < 0 ? errno : spawn_shim(program, directory, listener, spec_fd);
    close_fd(&listener);
    close_fd(&spec_fd);
    if (failure) {
        close_fd(&start_fd);
        agent_fail(error, "cannot start %s: %s", program, g_strerror(failure));
    }
    return start_fd;
}

static int open_within(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool shims_read_record(const char *directory, struct shim_report *report)
{
    int fd = open_within(directory, SHIM_STATE);
    if (fd < 0 && errno == ENOENT)
        return false;
    *report = (struct shim_report){ 0 };
    if (read(fd, report, sizeof *report) < (ssize_t)offsetof(struct shim_report, started_ms))
        *report = (struct shim_report){ SHIM_STARTING };
    close_fd(&fd);
    return true;
}

GString *shims_read_log(const char *directory, size_t max_bytes, bool *cut)
{
    GString *text = g_string_set_size(g_string_new(NULL), max_bytes);
    int fd = open_within(directory, SHIM_LOG);
    uint64_t written = ring_written(fd);
    g_string_truncate(text, ring_read(fd, text->str, max_bytes));
    if (cut)
        *cut = written > text->len;
    close_fd(&fd);
    return text;
}

GString *shims_read_errors(const char *directory, size_t max_bytes)
{
    GString *text = g_string_set_size(g_string_new(NULL), max_bytes);
    int fd = open_within(directory, SHIM_ERRORS);
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)max_bytes;
    ssize_t size = pread(fd, text->str, max_bytes, MAX(start, 0));
    close_fd(&fd);
    return g_string_truncate(text, MAX(size, 0));
}
