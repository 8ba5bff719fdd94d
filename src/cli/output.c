#include "cli/output.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/signals.h"

enum { ALIGNED_MAX_WIDTH = 64, JSON_FLAGS = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) };

char *escape_for_terminal(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *shown = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        /* Format characters include those that reverse the direction of a line. */
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_iscntrl(character) || g_unichar_type(character) == G_UNICODE_FORMAT)
            g_string_append_printf(shown, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
        else
            g_string_append_unichar(shown, character);
    }
    return g_string_free(shown, FALSE);
}

G_GNUC_PRINTF(3, 0)
static void print_line(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *shown = escape_for_terminal(text);
    if (stream != stdout)
        fflush(stdout);
    fprintf(stream, "%s%s\n", prefix, shown);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, "", format, arguments);
    va_end(arguments);
}

void say_blank(void)
{
    putchar('\n');
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, "tenure: ", format, arguments);
    va_end(arguments);
}

void quit(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, "tenure: ", format, arguments);
    va_end(arguments);
    _exit(status);
}

bool write_output(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        errno = EINTR;
        ssize_t written = interruption ? -1 : write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ fd, POLLOUT }, 1, SIGNAL_CHECK_MS);
        else if (errno != EINTR || interruption)
            return false;
    }
    return true;
}

int output_failure_status(int cause)
{
    if (interruption || cause == EPIPE)
        return EXIT_SIGNAL_BASE + (interruption ? interruption : SIGPIPE);
    complain("cannot write the output: %s", strerror(cause));
    return EXIT_FAILURE;
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_FLAGS | JSON_INDENT(2));
    putchar('\n');
}

void print_json_line(const json_t *value)
{
    json_dumpf(value, stdout, JSON_FLAGS | JSON_COMPACT);
    putchar('\n');
}

void require_consent(const char *question)
{
    char answer[16];
    fprintf(stderr, "%s [y/N] ", question);
    if (!fgets(answer, sizeof answer, stdin)) {
        fputc('\n', stderr);
        quit(EXIT_FAILURE, "nobody answered, so nothing was changed; --yes skips the question");
    }
    g_strstrip(answer);
    if (g_ascii_strcasecmp(answer, "y") != 0 && g_ascii_strcasecmp(answer, "yes") != 0)
        quit(EXIT_FAILURE, "nothing was changed");
}

/* Cells: the controller's JSON values as people read them */

const char *text_or_empty(const json_t *object, const char *field)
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
    g_autoptr(GDateTime) then = g_date_time_new_from_iso8601(text_or_empty(row, field), NULL);
    if (!then)
        return g_strdup("-");
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    double seconds = (double)g_date_time_difference(now, then) / G_TIME_SPAN_SECOND;
    g_autofree char *span = short_duration(fabs(seconds));
    return seconds < 0 ? g_strconcat("in ", span, NULL) : g_strconcat(span, " ago", NULL);
}

/* Tables */

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
    }
    return width;
}

static char *cell_text(const struct column *column, const json_t *row)
{
    g_autofree char *text = (column->cell ? column->cell : cell_plain)(row, column->field);
    return escape_for_terminal(text);
}

static bool wants_colour(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    return isatty(fileno(stream)) && !(no_color && *no_color) &&
           g_strcmp0(getenv("TERM"), "dumb") != 0;
}

static void print_cell(FILE *stream, const struct column *column, const char *text)
{
    g_auto(GStrv) words = g_strsplit(column->alarming ? column->alarming : "", "|", -1);
    if (g_strv_contains((const char **)words, text) && wants_colour(stream))
        fprintf(stream, "\033[31m%s\033[0m", text);
    else
        fputs(text, stream);
}

void print_table(FILE *stream, const struct column *columns, const json_t *rows)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (const struct column *column = columns; column->title; column++)
        g_ptr_array_add(cells, g_strdup(column->title));
    guint count = cells->len;
    for (size_t row = 0; row < json_array_size(rows); row++)
        for (const struct column *column = columns; column->title; column++)
            g_ptr_array_add(cells, cell_text(column, json_array_get(rows, row)));

    /* One very long cell spoils its own row rather than all of them. */
    g_autofree int *widths = g_new0(int, count);
    for (guint i = 0; i < cells->len; i++)
        widths[i % count] = CLAMP(width_of(cells->pdata[i]), widths[i % count], ALIGNED_MAX_WIDTH);

    for (guint i = 0; i < cells->len; i++) {
        print_cell(stream, &columns[i % count], cells->pdata[i]);
        if (i % count == count - 1)
            fputc('\n', stream);
        else
            fprintf(stream, "%*s  ", MAX(0, widths[i % count] - width_of(cells->pdata[i])), "");
    }
}

void print_listing(bool as_json, const struct column *columns, const json_t *rows)
{
    if (as_json)
        print_json(rows);
    else
        print_table(stdout, columns, rows);
}

void print_record(const struct column *columns, const json_t *row)
{
    int width = 0;
    for (const struct column *column = columns; column->title; column++)
        width = MAX(width, width_of(column->title));
    for (const struct column *column = columns; column->title; column++) {
        g_autofree char *text = cell_text(column, row);
        if (strcmp(text, "-") == 0)
            continue;
        printf("%-*s  ", width, column->title);
        print_cell(stdout, column, text);
        putchar('\n');
    }
}
