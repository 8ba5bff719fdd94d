/* One logfmt line for each thing that happens, on standard error. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR };

/* The names of the levels, in order, ending with NULL. */
extern const char *const log_level_names[];

void log_set_level(enum log_level level);

/* For a line that takes work to prepare. */
bool log_is_on(enum log_level level);

/* After the message come pairs of strings, a key and its value. A pair whose value is NULL is left
 * out. Values may hold any bytes: they are quoted and escaped, and never break the line.
 *
 *     log_warn("write touched no row", "host", id, "lease_gen", LOG_INT(generation));
 */
#define log_debug(...) log_line(LOG_LEVEL_DEBUG, __VA_ARGS__, NULL)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__, NULL)
#define log_warn(...) log_line(LOG_LEVEL_WARN, __VA_ARGS__, NULL)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__, NULL)
#define LOG_INT(number) log_format_int((char[LOG_INT_SIZE]){ 0 }, (number))

enum { LOG_INT_SIZE = 24 };
void log_line(enum log_level level, const char *message, ...) __attribute__((sentinel));
const char *log_format_int(char buffer[LOG_INT_SIZE], long long number);
