/* tenure cp. This reads which end is the sandbox's; streams/copy.h does the copying. */
#include <stdlib.h>
#include <string.h>

#include "base/id.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/copy.h"
#include "cli/subcommands/table.h"

const struct flag cp_flags[] = {
    { "recursive", FLAG_SWITCH, NULL, "No effect: a directory is always copied whole",
      .alias = "-r" },
    { "archive", FLAG_SWITCH, NULL, "No effect: modes and links are always kept", .alias = "-a" },
    { NULL },
};

/* The id in SANDBOX:PATH, for the caller to free. NULL for a local path, such as ./a:b. */
static char *sandbox_in(const char *text)
{
    g_autofree char *id = g_strndup(text, strcspn(text, ":"));
    return strchr(text, ':') && is_id(id) ? g_steal_pointer(&id) : NULL;
}

int cp_main(struct invocation *invocation)
{
    const char *source = operand(invocation, 0), *target = operand(invocation, 1);
    g_autofree char *from = sandbox_in(source), *to = sandbox_in(target);
    if (!from == !to || !*source || !*target)
        quit(EXIT_MISUSE, "cp needs one local path and one SANDBOX:PATH; write ./ before a local "
                          "name that has a colon");
    const char *remote = strchr(from ? source : target, ':') + 1;
    struct file_copy copy = {
        .client = remote_client(invocation),
        .sandbox = from ? from : to,
        .remote = *remote ? remote : ".",
        .local = from ? target : source,
    };
    copy.is_standard = g_str_equal(copy.local, "-") ||
                       g_str_equal(copy.local, from ? "/dev/stdout" : "/dev/stdin");
    if (from && copy.is_standard && invocation->json)
        quit(EXIT_MISUSE, "--json cannot share standard output with the copy");
    int status = from ? copy_out(&copy) : copy_in(&copy);
    progress_end(&copy.progress);
    if (status == EXIT_SUCCESS && invocation->json) {
        g_autofree char *path = g_utf8_make_valid(copy.placed, -1);
        json_auto_t *result =
            json_pack("{ss sI}", "path", path, "bytes", (json_int_t)copy.progress.done_bytes);
        print_json(result);
    }
    http_stream_close(&copy.stream);
    g_free(copy.placed);
    return status;
}
