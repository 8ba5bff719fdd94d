#include "base/log.h"

#include <glib.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { VALUE_MAX_BYTES = 1024 };

const char *const log_level_names[] = { "debug", "info", "warn", "error", NULL };

static enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
}

bool log_is_on(enum log_level level)
{
    return level >= threshold;
}

const char *log_format_int(char buffer[LOG_INT_SIZE], long long number)
{
    snprintf(buffer, LOG_INT_SIZE, "%lld", number);
    return buffer;
}

static void append_pair(GString *line, const char *key, const char *value)
{
    g_autofree char *cut = g_strndup(value, VALUE_MAX_BYTES);
    g_autofree char *escaped = g_strescape(g_strchomp(cut), NULL);
    const char *quote = !*escaped || strpbrk(escaped, " =\\") ? "\"" : "";
    g_string_append_printf(line, " %s=%s%s%s", key, quote, escaped, quote);
}

void log_line(enum log_level level, const char *message, ...)
{
    if (!log_is_on(level))
        return;

    struct timespec now;
    struct tm utc;
    char time[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time, sizeof time, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));

    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "time=%s.%03ldZ level=%s", time, now.tv_nsec / 1000000,
                    log_level_names[level]);
    append_pair(line, "msg", message);

    va_list pairs;
    va_start(pairs, message);
    for (const char *key; (key = va_arg(pairs, const char *));) {
        const char *value = va_arg(pairs, const char *);
        if (value)
            append_pair(line, key, value);
    }
    va_end(pairs);

    g_string_append_c(line, '\n');
    fwrite(line->str, 1, line->len, stderr);
}
