/* tenure restore and tenure upgrade-database: work on the embedded database while its controller is
 * stopped. Both replace a fleet's data, so neither guesses which directory is meant. */
#include <stdlib.h>

#include "cli/machine.h"
#include "cli/output.h"
#include "cli/subcommands/table.h"
#include "embedded/maintenance.h"

const struct flag maintenance_flags[] = {
    { "data-dir", FLAG_TEXT, "DIR", "The directory given to tenured or to tenure dev; required",
      .variable = "TENURE_DATA_DIR" },
    { NULL },
};

static char *data_dir_of(const struct invocation *invocation)
{
    const char *directory = flag_text(invocation, "data-dir");
    if (!directory)
        quit(EXIT_MISUSE, "--data-dir is required; for the Debian package it is /var/lib/tenured");
    g_autofree char *under_dev = dev_database_dir(directory);
    return g_strdup(g_file_test(under_dev, G_FILE_TEST_IS_DIR) ? under_dev : directory);
}

static int report(const struct invocation *invocation, const char *kept, const char *words)
{
    json_auto_t *document = json_pack("{s:s}", "kept_as", kept);
    if (invocation->json)
        print_json(document);
    else
        say("%s %s.", words, kept);
    return EXIT_SUCCESS;
}

int restore_main(struct invocation *invocation)
{
    g_autofree char *data_dir = data_dir_of(invocation), *error = NULL;
    g_autofree char *kept = embedded_restore(data_dir, operand(invocation, 0), &error);
    if (!kept)
        quit(EXIT_FAILURE, "nothing was restored in %s: %s", data_dir, error);
    return report(
        invocation, kept,
        "Restored, with the brake on hold: backup.md says how to bring the fleet back. The "
        "database that was there is kept as");
}

int upgrade_database_main(struct invocation *invocation)
{
    g_autofree char *data_dir = data_dir_of(invocation), *error = NULL;
    g_autofree char *kept = embedded_upgrade(data_dir, &error);
    if (!kept)
        quit(EXIT_FAILURE, "nothing was changed in %s: %s", data_dir, error);
    return report(invocation, kept, "Upgraded, and tenured can start. The old cluster is kept in");
}
