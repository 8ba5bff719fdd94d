/* tenure man: the manual pages, in roff. They are written from the rows of subcommands and
 * flags, as the help is, so they cannot fall behind. The build runs this to make the installed
 * pages. */
#include <stdlib.h>

#include "cli/help/help.h"
#include "cli/output.h"
#include "cli/subcommands/table.h"

const struct flag man_flags[] = {
    { "dir", FLAG_TEXT, "DIR", "Write every page into this directory instead" },
    { NULL },
};

static const char closing[] =
    ".SH ENVIRONMENT\n"
    ".TP\nTENURE_URL\nThe controller, or several with commas between them.\n"
    ".TP\nTENURE_TOKEN\nThe bearer token, once the controller needs one.\n"
    ".TP\nNO_COLOR\nIf set, tables have no colour even on a terminal.\n"
    ".SH EXIT STATUS\n"
    "0 on success, 1 on failure, 2 on misuse.\n"
    "The commands run and exec exit with the status of the program that they ran.\n";

static void add_item(GString *page, const char *term, const char *text)
{
    g_string_append_printf(page, ".TP\n\\fB%s\\fR\n\\&%s\n", term, text);
}

static void add_flags(GString *page, const struct subcommand *subcommand)
{
    g_autoptr(GPtrArray) flags = subcommand_flags(subcommand);
    g_string_append(page, ".SH OPTIONS\n");
    for (guint i = 0; i < flags->len; i++) {
        g_autofree char *synopsis = flag_synopsis(flags->pdata[i]);
        g_autofree char *description = flag_description(flags->pdata[i]);
        add_item(page, synopsis, description);
    }
}

static void add_subcommands(GString *page)
{
    const char *group = "";
    g_string_append(page,
                    ".SH COMMANDS\nEach has a page of its own, such as\n.BR tenure-run (1).\n");
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++) {
        if (!subcommand->group)
            continue;
        if (!g_str_equal(group, subcommand->group))
            g_string_append_printf(page, ".SS %s\n", subcommand->group);
        group = subcommand->group;
        add_item(page, subcommand->name, subcommand->summary);
    }
}

static char *page_name(const struct subcommand *subcommand)
{
    return subcommand ? g_strconcat("tenure-", subcommand->name, NULL) : g_strdup("tenure");
}

/* With NULL, the page of tenure itself. */
static char *page_text(const struct subcommand *subcommand)
{
    g_autofree char *name = page_name(subcommand);
    g_autofree char *title = g_ascii_strup(name, -1);
    GString *page = g_string_new(NULL);
    g_string_printf(page,
                    ".TH %s 1 \"\" \"Tenure %s\"\n.nh\n.ad l\n.SH NAME\n%s - %s\n"
                    ".SH SYNOPSIS\n.B tenure %s\n[FLAG]... %s\n",
                    title, TENURE_VERSION, name,
                    subcommand ? subcommand->summary
                               : "Run sandboxes on a fleet, and operate its hosts",
                    subcommand ? subcommand->name : "COMMAND", subcommand ? subcommand->usage : "");
    if (!subcommand)
        add_subcommands(page);
    else if (subcommand->note)
        g_string_append_printf(page, ".SH DESCRIPTION\n%s\n", subcommand->note);
    add_flags(page, subcommand);
    g_string_append(page, closing);
    if (subcommand)
        g_string_append(page, ".SH SEE ALSO\n.BR tenure (1)\n");
    /* A bare dash is typeset as a hyphen, which cannot be pasted into a shell. */
    g_string_replace(page, "-", "\\-", 0);
    return g_string_free(page, FALSE);
}

static void write_page(const char *directory, const struct subcommand *subcommand)
{
    g_autofree char *name = page_name(subcommand);
    g_autofree char *path = g_strdup_printf("%s/%s.1", directory, name);
    g_autofree char *text = page_text(subcommand);
    GError *error = NULL;
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0644, &error))
        quit(EXIT_FAILURE, "%s", error->message);
}

int man_main(struct invocation *invocation)
{
    const char *name = operand(invocation, 0), *directory = flag_text(invocation, "dir");
    if (!directory) {
        g_autofree char *text = page_text(name ? subcommand_require(name) : NULL);
        fputs(text, stdout);
        return EXIT_SUCCESS;
    }
    g_mkdir_with_parents(directory, 0755);
    write_page(directory, NULL);
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++)
        if (subcommand->group)
            write_page(directory, subcommand);
    return EXIT_SUCCESS;
}
