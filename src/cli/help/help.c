#include "cli/help/help.h"

#include <stdlib.h>

#include "cli/subcommands/table.h"

char *flag_synopsis(const struct flag *flag)
{
    return g_strconcat(flag->alias ? flag->alias : "", flag->alias ? ", --" : "--", flag->name,
                       flag->value ? " " : NULL, flag->value, NULL);
}

char *flag_description(const struct flag *flag)
{
    bool repeatable = flag->type == FLAG_PAIRS || flag->type == FLAG_LABELS ||
                      flag->type == FLAG_AMOUNTS || flag->type == FLAG_NAMES ||
                      flag->type == FLAG_PORTS;
    return g_strconcat(flag->help, repeatable ? " (repeatable)" : "", flag->variable ? " [" : NULL,
                       flag->variable, "]", NULL);
}

static void print_flags(FILE *stream, const struct subcommand *subcommand)
{
    g_autoptr(GPtrArray) flags = subcommand_flags(subcommand);
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        g_autofree char *synopsis = flag_synopsis(flag);
        g_autofree char *description = flag_description(flag);
        if (flag == common_flags || i == 0)
            fputs(flag == common_flags ? "\nFlags of every command:\n" : "\nFlags:\n", stream);
        fprintf(stream, "  %-28s %s\n", synopsis, description);
    }
}

static void print_subcommands(FILE *stream)
{
    const char *group = "";
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++) {
        if (!subcommand->group)
            continue;
        if (!g_str_equal(group, subcommand->group))
            fprintf(stream, "\n%s:\n", subcommand->group);
        group = subcommand->group;
        fprintf(stream, "  %-14s %s\n", subcommand->name, subcommand->summary);
    }
}

void help_print(FILE *stream, const struct subcommand *subcommand)
{
    if (subcommand) {
        fprintf(stream, "Usage: tenure %s [FLAG]...%s%s\n%s.\n", subcommand->name,
                *subcommand->usage ? " " : "", subcommand->usage, subcommand->summary);
        if (subcommand->note)
            fprintf(stream, "\n%s\n", subcommand->note);
    } else {
        fputs("Usage: tenure COMMAND [FLAG]... [ARGUMENT]...\n"
              "Runs sandboxes on a Tenure fleet, and operates its hosts.\n",
              stream);
        print_subcommands(stream);
    }
    print_flags(stream, subcommand);
    if (!subcommand)
        fputs("\n`tenure help COMMAND` lists a command's own flags.\n", stream);
}

int help_main(struct invocation *invocation)
{
    const char *name = operand(invocation, 0);
    help_print(stdout, name ? subcommand_require(name) : NULL);
    return EXIT_SUCCESS;
}
