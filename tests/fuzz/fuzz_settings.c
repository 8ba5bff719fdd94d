/* A config file, with each of its values tried as a setting of every type. */
#include <string.h>

#include "base/config_file.h"
#include "base/setting_value.h"
#include "fuzz.h"

enum { LEAST = 1, MOST = 100000 };

struct values {
    char *text, **list;
    bool on;
    int64_t integer, duration_ms;
    double number;
    int choice;
};

static const char *const choices[] = { "spread", "pack", NULL };

static const struct setting settings[] = {
    { "text", SETTING_TEXT, offsetof(struct values, text) },
    { "list", SETTING_LIST, offsetof(struct values, list) },
    { "switch", SETTING_SWITCH, offsetof(struct values, on) },
    { "integer", SETTING_INTEGER, offsetof(struct values, integer), .min = LEAST, .max = MOST },
    { "number", SETTING_NUMBER, offsetof(struct values, number), .min = LEAST, .max = MOST },
    { "time", SETTING_DURATION, offsetof(struct values, duration_ms), .min = LEAST, .max = MOST },
    { "choice", SETTING_CHOICE, offsetof(struct values, choice), .choices = choices },
};

static void try_value(const struct setting *setting, const char *text)
{
    struct values values = { .integer = LEAST, .duration_ms = LEAST, .number = LEAST };
    g_autofree char *problem = setting_assign(setting, text, &values);

    setting_clear(setting, &values);
    if (problem)
        return;
    g_assert(values.integer >= LEAST && values.integer <= MOST);
    g_assert(values.number >= LEAST && values.number <= MOST);
    g_assert(values.duration_ms >= LEAST && values.duration_ms <= MOST);
    g_assert(values.choice == 0 || values.choice == 1);
}

static char *take(const struct config_entry *entry, G_GNUC_UNUSED void *context)
{
    g_assert(g_utf8_validate(entry->key, -1, NULL) && g_utf8_validate(entry->value, -1, NULL));
    g_assert(entry->line > 0 && !strchr(entry->verbatim, '\n'));
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        try_value(&settings[i], entry->value);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *error = NULL;
    bool read = config_file_read(fuzz_file(data, size), take, NULL, &error);

    g_assert(read == !error);
    return 0;
}
