/* All that the command line prints in its own voice. Hosts and clients choose much of that text, so
 * everything here is made harmless to a terminal first, and a line stays one line. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/json.h"

/* A line on standard output. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);
void say_blank(void);

/* A line on standard error, after "tenure: ". quit then exits, at once. */
void complain(const char *format, ...) G_GNUC_PRINTF(1, 2);
G_NORETURN void quit(int status, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A workload's own output, untouched and unbuffered. False, with errno, if not all was written. */
bool write_output(int fd, const void *bytes, size_t size);

/* The status to exit with after a write that failed with this errno, which it reports. A reader
 * that has left is no news, and gives the status of SIGPIPE. */
int output_failure_status(int cause);

void print_json(const json_t *value);
void print_json_line(const json_t *value);

/* Quits unless the user answers yes on standard input. */
void require_consent(const char *question);

/* The text with control characters escaped and invalid bytes replaced. The caller frees it. */
char *escape_for_terminal(const char *text);

/* field_text, but "" in place of NULL, so that it can always be printed. */
const char *text_or_empty(const json_t *object, const char *field);

/* Each gives a new string for row[field]; "-" if it is absent. */
typedef char *cell_fn(const json_t *row, const char *field);
cell_fn cell_plain;   /* any value: objects as K=V, lists with commas, booleans as yes and no */
cell_fn cell_seconds; /* 93 as "1m33s" */
cell_fn cell_ago;     /* an RFC 3339 time as "1m33s ago" or "in 4s" */

/* Tables of these end with a NULL title. */
struct column {
    const char *title;
    const char *field;
    cell_fn *cell; /* NULL is cell_plain */
    /* On a terminal, the cell is red when it is one of these words: "lost|failed". */
    const char *alarming;
};

/* An array of objects, aligned under the titles. */
void print_table(FILE *stream, const struct column *columns, const json_t *rows);

/* The same on standard output, or else the array itself as JSON. */
void print_listing(bool as_json, const struct column *columns, const json_t *rows);

/* One object, as a line for each column that it has a value for. */
void print_record(const struct column *columns, const json_t *row);
