/* Files of "key = value" lines, as people write them: any line ending, a BOM, blank lines, comments
 * after # or ;, quotes, and [section] headers, which mean nothing. */
#pragma once

#include <stdbool.h>

enum { CONFIG_FILE_MAX_BYTES = 1024 * 1024 };

/* Comes with text copied from a web page, and looks like a space. It is read as one. */
#define NO_BREAK_SPACE "\u00A0"

/* The strings are valid UTF-8, and last only as long as the call that gets them. */
struct config_entry {
    const char *key;      /* in lower case, with - for _ */
    const char *value;    /* without the quotes around it or the comment after it */
    const char *verbatim; /* with both: for a shell line, where " ;" starts no comment */
    int line;
};

/* Gives NULL to accept the entry, or else the reason, which the reader frees with g_free. */
typedef char *config_entry_fn(const struct config_entry *entry, void *context);

/* Hands each entry to take, in order, and stops at the first fault. *error is then
 * "PATH:LINE: reason", for the caller to g_free; the reader itself never quotes the file. */
bool config_file_read(const char *path, config_entry_fn *take, void *context, char **error);

/* For a file with a syntax of its own: its text without a BOM, for g_free; or NULL and *reason. */
char *config_file_text(const char *path, const char **reason);

/* Reads true, yes, on or 1 and their opposites, in any case. False for anything else. */
bool config_parse_switch(const char *text, bool *on);
