/* Starting an exec, and finding the keepers of those that have an id. */
#include "helper/keeper.h"
#include "helper/replies.h"
#include "shim/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

enum { ANSWER_WITHIN_SECONDS = 2 };

/* Binds or connects. An address holds 107 bytes, so it names the directory by descriptor. */
static int open_socket(const char *directory, const char *id, bool listens)
{
    struct sockaddr_un address = { AF_UNIX };
    int handle = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int fd = handle < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", handle, id);
    bool opened =
        fd >= 0 && (listens ? bind(fd, &address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, &address, sizeof address) == 0);
    int cause = errno;
    close_fd(&handle);
    if (!opened)
        close_fd(&fd);
    errno = cause;
    return fd;
}

/* A keeper writes nothing there, and closes it when it is done with the stream. */
static json_t *await_keeper(int tether)
{
    poll(&(struct pollfd){ tether, POLLIN }, 1, -1);
    return NULL;
}

static int receive_whole_input(void)
{
    const void *bytes;
    ssize_t size;
    int fd = memfd_create("stdin", MFD_CLOEXEC);
    while ((size = frame_await_input(STREAM_IN, &bytes)) > 0 && write_all(fd, bytes, (size_t)size))
        continue;
    return size == 0 && lseek(fd, 0, SEEK_SET) == 0 ? fd : -1;
}

json_t *serve_exec(const struct helper_job *job)
{
    const char *id = field_text(job->request, "exec_id");
    int whole_input = -1, listener = -1, tether[2];
    if (field_flag(job->request, "whole_input") && (whole_input = receive_whole_input()) < 0)
        return frame_error("command_failed", "cannot hold the input: %s", strerror(errno));
    if (id)
        mkdir(job->execs, S_IRWXU);
    if (id && (listener = open_socket(job->execs, id, true)) < 0)
        return frame_error("unsupported", "cannot keep track of the exec in %s: %s", job->execs,
                           strerror(errno));

    g_autofree char *path = id ? g_build_filename(job->execs, id, NULL) : NULL;
    pid_t keeper = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, tether) < 0 ? -1 : fork();
    if (keeper < 0)
        return frame_error("command_failed",
                           "the sandbox or its host has no room for another process");
    close(tether[keeper == 0 ? 0 : 1]);
    if (keeper == 0)
        keeper_run(job->request, listener, path, tether[1], whole_input);
    close_fd(&listener);
    close_fd(&whole_input);
    return await_keeper(tether[0]);
}

static bool ask(int keeper, const json_t *request, const struct shim_fds *fds)
{
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    return keeper >= 0 && shim_send(keeper, text, strlen(text), fds);
}

json_t *serve_kept_exec(const struct helper_job *job)
{
    const char *id = field_text(job->request, "exec_id");
    int keeper = open_socket(job->execs, id, false);
    if (ask(keeper, job->request, &(struct shim_fds){ { STREAM_IN, STREAM_OUT }, 2 }))
        return await_keeper(keeper);
    return frame_error("unknown_exec", "the sandbox has no exec %s", id);
}

/* NULL for a keeper that has been killed or stopped. */
static json_t *read_record(const struct helper_job *job, const char *id)
{
    char bytes[FRAME_NEWS_MAX_BYTES];
    int keeper = open_socket(job->execs, id, false);
    setsockopt(keeper, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ ANSWER_WITHIN_SECONDS },
               sizeof(struct timeval));
    ssize_t got = ask(keeper, job->request, NULL) ? read(keeper, bytes, sizeof bytes) : -1;
    close_fd(&keeper);
    if (got < FRAME_HEADER_BYTES)
        return NULL;
    json_t *record =
        json_loadb(bytes + FRAME_HEADER_BYTES, (size_t)got - FRAME_HEADER_BYTES, 0, NULL);
    json_object_del(record, "type");
    return record;
}

static int by_age(const void *one, const void *other)
{
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    int order = g_strcmp0(field_text(a, "started_at"), field_text(b, "started_at"));
    return order ? order : (int)(field_integer(a, "pid") - field_integer(b, "pid"));
}

json_t *serve_execs(const struct helper_job *job)
{
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    g_autoptr(GDir) directory = g_dir_open(job->execs, 0, NULL);
    for (const char *id; directory && (id = g_dir_read_name(directory));) {
        json_t *record = read_record(job, id);
        if (record)
            g_ptr_array_add(records, record);
    }
    g_ptr_array_sort(records, by_age);
    json_t *items = json_array();
    for (guint i = 0; i < records->len; i++)
        json_array_append_new(items, records->pdata[i]);

    say_started(json_object());
    send_json(json_pack("{so sn}", "items", items, "next"));
    send_output("\n", 1);
    return last_done();
}
