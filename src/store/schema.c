#include "store/schema.h"

#include <glib.h>

#include "base/files.h"

enum { REDIAL_MS = 50, LEAST_PAUSE_MS = 250 };

extern const struct built_in_file migration_files[], logic_files[];

static int leading_number(const char *text)
{
    return (int)g_ascii_strtoll(text, NULL, 10);
}

int schema_logic_version(void)
{
    return leading_number(built_in_find(logic_files, "VERSION")->text);
}

json_t *schema_offer(bool rehearse)
{
    json_t *migrations = json_array(), *logic = json_array();
    for (const struct built_in_file *file = migration_files; file->name; file++)
        json_array_append_new(migrations,
                              json_pack("{s:s, s:s, s:i}", "name", file->name, "sql", file->text,
                                        "version", leading_number(file->name)));
    for (const struct built_in_file *file = logic_files; file->name; file++)
        if (g_str_has_suffix(file->name, ".sql"))
            json_array_append_new(logic,
                                  json_pack("{s:s, s:s}", "name", file->name, "sql", file->text));
    return json_pack("{s:o, s:o, s:i, s:b}", "migrations", migrations, "logic", logic,
                     "logic_version", schema_logic_version(), "rehearse", rehearse);
}

/* An attempt that got as far as the server may have kept other controllers waiting for as long as
 * it took, so they get three times that to themselves. */
int64_t schema_retry_pause_ms(enum refusal refusal, int64_t attempt_ms)
{
    switch (refusal) {
    case REFUSAL_STATEMENT_FAILED:
        return SCHEMA_NO_RETRY;
    case REFUSAL_STORE_UNAVAILABLE:
    case REFUSAL_OUTCOME_UNKNOWN:
        return REDIAL_MS;
    default:
        return MAX(LEAST_PAUSE_MS, 3 * attempt_ms);
    }
}
