#include "base/duration.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

/* Some 30,000 years: exact in a double, and safe to add to any clock. */
static const double DURATION_MAX_MS = 1e15;

/* Largest first. A unit's first name is the one that we write. */
static const struct unit {
    int64_t ms;
    const char *names[6];
} units[] = {
    { 86400000, { "d", "day", "days" } },
    { 3600000, { "h", "hr", "hrs", "hour", "hours" } },
    { 60000, { "m", "min", "mins", "minute", "minutes" } },
    { 1000, { "s", "sec", "secs", "second", "seconds" } },
    { 1, { "ms", "msec", "millisecond", "milliseconds" } },
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* Digits and a point only: strtod alone would also take signs, exponents and "inf". */
static bool take_number(const char **text, double *number)
{
    g_autofree char *digits = g_strndup(*text, strspn(*text, DIGITS "."));
    char *end;
    *number = g_ascii_strtod(digits, &end);
    *text = skip_blanks(*text + strlen(digits));
    return end != digits && !*end;
}

static const struct unit *take_unit(const char **text)
{
    size_t length = 0;
    while (g_ascii_isalpha((*text)[length]))
        length++;
    g_autofree char *name = g_ascii_strdown(*text, (gssize)length);
    *text = skip_blanks(*text + length);

    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_strv_contains(units[i].names, name))
            return &units[i];
    return NULL;
}

bool duration_parse(const char *text, int64_t *ms)
{
    double total_ms = 0;
    text = skip_blanks(text);
    do {
        double number;
        if (!take_number(&text, &number))
            return false;
        const struct unit *unit = take_unit(&text);
        if (!unit)
            return false;
        total_ms += number * (double)unit->ms;
    } while (*text);

    if (total_ms > DURATION_MAX_MS)
        return false;
    *ms = llround(total_ms);
    return true;
}

const char *duration_format(char buffer[DURATION_SIZE], int64_t ms)
{
    const struct unit *unit = units;
    while (ms % unit->ms != 0)
        unit++;

    if (ms == 0 || (unit->ms == 1 && ms > 1000))
        snprintf(buffer, DURATION_SIZE, "%.15gs", (double)ms / 1000);
    else
        snprintf(buffer, DURATION_SIZE, "%" PRId64 "%s", ms / unit->ms, unit->names[0]);
    return buffer;
}
