/* The controller's JSON values as people read them. */
#include <math.h>

#include "base/json.h"
#include "cli/output.h"

const char *text_of(const json_t *object, const char *field)
{
    const char *text = field_text(object, field);
    return text ? text : "";
}

static void append_value(GString *text, json_t *value)
{
    const char *key, *separator = "";
    size_t index;
    json_t *member;
    if (json_is_string(value))
        g_string_append(text, json_string_value(value));
    else if (json_is_integer(value))
        g_string_append_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        g_string_append_printf(text, "%.10g", round(json_real_value(value) * 1000) / 1000);
    else if (json_is_boolean(value))
        g_string_append(text, json_is_true(value) ? "yes" : "no");
    json_array_foreach (value, index, member) {
        g_string_append(text, index ? ", " : "");
        append_value(text, member);
    }
    json_object_foreach (value, key, member) {
        if (json_is_null(member))
            continue;
        g_string_append_printf(text, "%s%s=", separator, key);
        append_value(text, member);
        separator = " ";
    }
}

char *cell_plain(const json_t *row, const char *field)
{
    GString *text = g_string_new(NULL);
    append_value(text, json_object_get(row, field));
    return g_string_free(text->len ? text : g_string_assign(text, "-"), FALSE);
}

static char *two_units(long large, char large_unit, long small, char small_unit)
{
    return small ? g_strdup_printf("%ld%c%ld%c", large, large_unit, small, small_unit)
                 : g_strdup_printf("%ld%c", large, large_unit);
}

static char *short_duration(double seconds)
{
    long whole = (long)CLAMP(seconds, 0, 1e12);
    if (seconds < 10)
        return g_strdup_printf("%gs", round(MAX(seconds, 0) * 10) / 10);
    if (whole < 60)
        return g_strdup_printf("%lds", whole);
    if (whole < 3600)
        return two_units(whole / 60, 'm', whole % 60, 's');
    if (whole < 86400)
        return two_units(whole / 3600, 'h', whole / 60 % 60, 'm');
    return two_units(whole / 86400, 'd', whole / 3600 % 24, 'h');
}

char *cell_seconds(const json_t *row, const char *field)
{
    json_t *seconds = json_object_get(row, field);
    return json_is_number(seconds) ? short_duration(json_number_value(seconds)) : g_strdup("-");
}

char *cell_ago(const json_t *row, const char *field)
{
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(text_of(row, field), NULL);
    if (!then)
        return g_strdup("-");
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    double seconds = (double)g_date_time_difference(now, then) / G_TIME_SPAN_SECOND;
    g_autofree char *span = short_duration(fabs(seconds));
    return seconds < 0 ? g_strconcat("in ", span, NULL) : g_strconcat(span, " ago", NULL);
}
