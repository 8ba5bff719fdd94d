#include "base/setting_value.h"

#include <glib.h>
#include <math.h>

#include "base/config_file.h"
#include "base/duration.h"
#include "base/suggest.h"

/* Past this a double no longer holds every integer. */
static const double NUMBER_MAX = 9e15;

static char *format_bound(const struct setting *setting, double bound)
{
    if (setting->type == SETTING_DURATION)
        return g_strdup(DURATION_TEXT((int64_t)bound));
    return g_strdup_printf("%.16g", bound);
}

static char *check_range(const struct setting *setting, double number, const char *text)
{
    double max = setting->max != 0 ? setting->max : NUMBER_MAX;
    if (number >= setting->min && number <= max)
        return NULL;

    bool low = number < setting->min;
    g_autofree char *bound = format_bound(setting, low ? setting->min : max);
    return g_strdup_printf("must be at %s %s, not %s", low ? "least" : "most", bound, text);
}

static bool parse_number(const char *text, double *number)
{
    char *end;
    *number = g_ascii_strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

static char *assign_text(const struct setting *setting G_GNUC_UNUSED, const char *text, void *field)
{
    char **old = field;
    g_free(*old);
    *old = g_strdup(text);
    return NULL;
}

static char *assign_list(const struct setting *setting G_GNUC_UNUSED, const char *text, void *field)
{
    char ***list = field;
    size_t count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] = g_strdup(text);
    (*list)[count + 1] = NULL;
    return NULL;
}

static char *assign_switch(const struct setting *setting G_GNUC_UNUSED, const char *text,
                           void *field)
{
    if (!config_parse_switch(text, field))
        return g_strdup_printf("must be true or false, not \"%s\"", text);
    return NULL;
}

static char *assign_number(const struct setting *setting, const char *text, void *field)
{
    if (!parse_number(text, field))
        return g_strdup_printf("must be a number such as 2 or 0.5, not \"%s\"", text);
    return check_range(setting, *(double *)field, text);
}

static char *assign_integer(const struct setting *setting, const char *text, void *field)
{
    double number;
    if (!parse_number(text, &number) || number != floor(number))
        return g_strdup_printf("must be a whole number, in digits alone, not \"%s\"", text);

    char *reason = check_range(setting, number, text);
    if (!reason)
        *(int64_t *)field = (int64_t)number;
    return reason;
}

static char *assign_duration(const struct setting *setting, const char *text, void *field)
{
    int64_t *ms = field;
    if (duration_parse(text, ms))
        return check_range(setting, (double)*ms, text);

    g_autofree char *in_seconds = g_strconcat(text, "s", NULL);
    double number;
    if (parse_number(text, &number) && duration_parse(in_seconds, &(int64_t){ 0 }))
        return g_strdup_printf("needs a unit (ms, s, m, h or d); did you mean %s?", in_seconds);
    return g_strdup_printf("must be a duration such as 250ms, 10s or 5m, not \"%s\"", text);
}

static char *assign_choice(const struct setting *setting, const char *text, void *field)
{
    for (int i = 0; setting->choices[i]; i++) {
        if (g_ascii_strcasecmp(setting->choices[i], text) == 0) {
            *(int *)field = i;
            return NULL;
        }
    }
    g_autofree char *all = g_strjoinv(", ", (char **)setting->choices);
    const char *nearest = suggest(text, setting->choices);
    if (nearest)
        return g_strdup_printf("must be one of %s, not \"%s\"; did you mean %s?", all, text,
                               nearest);
    return g_strdup_printf("must be one of %s, not \"%s\"", all, text);
}

typedef char *assign_fn(const struct setting *setting, const char *text, void *field);

static assign_fn *const assigners[] = {
    [SETTING_TEXT] = assign_text,     [SETTING_LIST] = assign_list,
    [SETTING_SWITCH] = assign_switch, [SETTING_INTEGER] = assign_integer,
    [SETTING_NUMBER] = assign_number, [SETTING_DURATION] = assign_duration,
    [SETTING_CHOICE] = assign_choice,
};

char *setting_assign(const struct setting *setting, const char *text, void *values)
{
    return assigners[setting->type](setting, text, (char *)values + setting->offset);
}

void setting_clear(const struct setting *setting, void *values)
{
    void *field = (char *)values + setting->offset;
    if (setting->type == SETTING_TEXT)
        g_clear_pointer((char **)field, g_free);
    if (setting->type == SETTING_LIST)
        g_clear_pointer((char ***)field, g_strfreev);
}
