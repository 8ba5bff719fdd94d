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

/* `kept` is where the old data is now, or NULL if there was none. */
static bool report_in_json(const struct invocation *invocation, const char *kept)
{
    json_auto_t *document = json_pack("{s:s?}", "kept_as", kept);
    if (invocation->json)
        print_json(document);
    return invocation->json;
}

int restore_main(struct invocation *invocation)
{
    g_autofree char *data_dir = data_dir_of(invocation), *kept = NULL, *error = NULL;
    if (!embedded_restore(data_dir, operand(invocation, 0), &kept, &error))
        quit(EXIT_FAILURE, "nothing was restored in %s: %s", data_dir, error);
    if (report_in_json(invocation, kept))
        return EXIT_SUCCESS;
    say("Restored, with the brake on hold: backup.md says how to bring the fleet back.");
    say("Tokens revoked since the dump work again. `tenure after-restore` lists what to check.");
    if (kept)
        say("Any database that was there is kept as %s.", kept);
    else
        say("There was no database in %s, so this is a new one.", data_dir);
    return EXIT_SUCCESS;
}

int upgrade_database_main(struct invocation *invocation)
{
    g_autofree char *data_dir = data_dir_of(invocation), *error = NULL;
    g_autofree char *kept = embedded_upgrade(data_dir, &error);
    if (!kept)
        quit(EXIT_FAILURE, "nothing was changed in %s: %s", data_dir, error);
    if (!report_in_json(invocation, kept))
        say("Upgraded, and tenured can start. The old cluster is kept in %s.", kept);
    return EXIT_SUCCESS;
}
