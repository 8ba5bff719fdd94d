#include "cli/subcommand.h"

const struct flag common_flags[] = {
    { "url", FLAG_TEXT, "URL[,URL]", "The controller (default: http://127.0.0.1:7420)",
      .variable = "TENURE_URL" },
    { "token-file", FLAG_TEXT, "FILE", "Read the token from here instead of TENURE_TOKEN",
      .variable = "TENURE_TOKEN_FILE" },
    { "ca-file", FLAG_TEXT, "FILE", "Trust only these authorities", .variable = "TENURE_CA_FILE" },
    { "config", FLAG_TEXT, "FILE", "Read the flags that have a variable from this file too" },
    { "json", FLAG_SWITCH, .help = "Print JSON" },
    { "help", FLAG_SWITCH, .help = "Print help", .alias = "-h" },
    { "version", FLAG_SWITCH, .help = "Print the version" },
    { NULL },
};

const struct flag consent_flags[] = {
    { "yes", FLAG_SWITCH, NULL, "Do not ask first", .alias = "-y" },
    { NULL },
};

GPtrArray *subcommand_flags(const struct subcommand *subcommand)
{
    GPtrArray *flags = g_ptr_array_new();
    for (int table = 0; subcommand && table < FLAG_TABLES; table++)
        for (const struct flag *flag = subcommand->flags[table]; flag && flag->name; flag++)
            g_ptr_array_add(flags, (void *)flag);
    for (const struct flag *flag = common_flags; flag->name; flag++)
        g_ptr_array_add(flags, (void *)flag);
    return flags;
}
