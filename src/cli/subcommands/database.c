/* Finding the database, and tenure psql. */
#include "cli/subcommands/database.h"

#include <errno.h>
#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/machine.h"
#include "cli/output.h"
#include "cli/subcommands/table.h"
#include "embedded/embedded.h"

const struct flag database_flags[] = {
    { "database", FLAG_TEXT, "CONNINFO_OR_URI", "The database, as tenured is given it",
      .variable = "TENURE_DATABASE" },
    { "data-dir", FLAG_TEXT, "DIR", "The directory given to tenured or to tenure dev",
      .variable = "TENURE_DATA_DIR" },
    { NULL },
};

/* `tenure dev` gives the controller a directory inside its own. If that is there but cannot be
 * used, the reason is added to `problems`. */
static char *locate_under_dev(const char *directory, GString *problems)
{
    g_autofree char *inner = dev_database_dir(directory);
    g_autofree char *error = NULL;
    char *conninfo = embedded_locate(inner, &error);
    if (!conninfo && g_file_test(inner, G_FILE_TEST_IS_DIR))
        g_string_append_printf(problems, "%s, and ", error);
    return conninfo;
}

char *database_conninfo(const struct invocation *invocation)
{
    const char *directory = flag_text(invocation, "data-dir");
    if (flag_given(invocation, "database") && directory)
        quit(EXIT_MISUSE, "give only one of --database (TENURE_DATABASE) and --data-dir "
                          "(TENURE_DATA_DIR)");
    if (flag_given(invocation, "database"))
        return g_strdup(flag_text(invocation, "database"));

    g_autofree char *in_checkout = beside_program("data");
    g_autofree char *by_default = dev_default_dir();
    g_autoptr(GString) problems = g_string_new(NULL);
    char *conninfo = locate_under_dev(directory ? directory : in_checkout, problems), *error = NULL;
    if (!conninfo && !directory)
        conninfo = locate_under_dev(by_default, problems);
    if (!conninfo)
        conninfo = embedded_locate(directory, &error);
    if (!conninfo)
        quit(EXIT_FAILURE, "%s%s; --data-dir or --database names another", problems->str, error);
    return conninfo;
}

/* Gives what is left of the connection string once its settings have been put in the environment.
 * Any user can read a process's arguments, so a password must go that way. The rest do so that
 * psql's own -d or -U changes only what it names; but a service file outranks the environment, so
 * with one they stay. */
static char *export_settings(const char *conninfo)
{
    PQconninfoOption *options = PQconninfoParse(conninfo, NULL);
    if (!options)
        quit(EXIT_MISUSE, "--database is neither a connection string nor a postgresql:// URI");
    g_autoptr(GRegex) special = g_regex_new("['\\\\]", G_REGEX_RAW, 0, NULL);
    GString *rest = g_string_new(NULL);
    bool has_service = g_getenv("PGSERVICE");
    for (PQconninfoOption *option = options; option->keyword; option++)
        has_service |= option->val && strcmp(option->keyword, "service") == 0;
    for (PQconninfoOption *option = options; option->keyword; option++) {
        if (option->val && option->envvar &&
            (!has_service || strcmp(option->keyword, "password") == 0)) {
            setenv(option->envvar, option->val, 1);
        } else if (option->val) {
            g_autofree char *value =
                g_regex_replace(special, option->val, -1, 0, "\\\\\\0", 0, NULL);
            g_string_append_printf(rest, "%s='%s' ", option->keyword, value);
        }
    }
    PQconninfoFree(options);
    return g_string_free(rest, FALSE);
}

int psql_main(struct invocation *invocation)
{
    g_autofree char *conninfo = database_conninfo(invocation);
    g_autofree char *target = export_settings(conninfo);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "psql", "--dbname", target, NULL);
    g_strv_builder_addv(builder, (const char **)operands_from(invocation, 0));
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    execvp(argv[0], argv);
    quit(EXIT_FAILURE, "cannot run psql: %s; it is in the package postgresql-client",
         strerror(errno));
}
