/* tenure-helper: the far end of a stream. Terminals, files and ports have to be opened inside the
 * sandbox, as its user, so that a client reaches just what the sandbox itself can reach. One of
 * these is started for each stream, with the stream as its standard input and output. It reads one
 * request, serves it and exits. It has no privilege, and nothing outside trusts what it says.
 *
 *     tenure-helper [DIRECTORY]   where long processes are kept track of
 *     tenure-helper --read-only   in a sandbox that has ended, and whose files are kept
 *     tenure-helper --version
 */
#include "helper/helper.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

static const struct {
    const char *type;
    json_t *(*serve)(const struct helper_job *job);
    bool only_reads_files;
} jobs[] = {
    { "exec", serve_exec },
    { "list_execs", serve_execs },
    { "attach", serve_kept_exec },
    { "read_exec", serve_kept_exec },
    { "signal", serve_kept_exec },
    { "remove_exec", serve_kept_exec },
    { "get_file", serve_get_file, true },
    { "put_file", serve_put_file },
    { "get_tree", serve_get_tree, true },
    { "put_tree", serve_put_tree },
    { "list", serve_list, true },
    { "stat", serve_stat, true },
    { "remove", serve_remove },
    { "forward", serve_forward },
};

static json_t *serve(const struct helper_job *job, bool read_only)
{
    const char *type = field_text(job->request, "type");
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
        if (g_strcmp0(type, jobs[i].type) != 0)
            continue;
        if (read_only && !jobs[i].only_reads_files)
            return frame_error("not_running",
                               "the sandbox has ended, so its files can only be read");
        return jobs[i].serve(job);
    }
    return frame_error("unsupported", "this host's tenure-helper is too old for \"%s\"", type);
}

int main(int argc, char **argv)
{
    if (argc == 2 && g_str_equal(argv[1], "--version"))
        return puts("tenure-helper " TENURE_VERSION) < 0;
    prctl(PR_SET_NAME, "tenure-helper");
    signal(SIGPIPE, SIG_IGN);

    bool read_only = argc == 2 && g_str_equal(argv[1], "--read-only");
    g_autofree char *execs =
        g_canonicalize_filename(argc > 1 && !read_only ? argv[1] : "/dev/shm/.tenure", NULL);
    struct helper_job job = { frame_await_message(STREAM_IN), execs };
    json_t *last = job.request ? serve(&job, read_only) : NULL;
    if (last)
        frame_write_message(STREAM_OUT, FRAME_LAST, last);
    /* LeakSanitizer's check at exit needs rights that a sandbox lacks. */
    _exit(EXIT_SUCCESS);
}
