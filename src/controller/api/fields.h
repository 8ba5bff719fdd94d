/* Checks what a request says against a table of its fields. Nothing reaches the database but what
 * has passed, in one canonical form, so that one bad request cannot fail a batch. */
#pragma once

#include "base/json.h"

/* `min` and `max` bound a number's value, a text's bytes, or a collection's entries. */
enum field_type {
    FIELD_ID,
    FIELD_TEXT,
    FIELD_SECRET, /* text that is passed on only as a hash */
    FIELD_BASE64,
    FIELD_CHOICE,
    FIELD_FLAG,
    FIELD_INTEGER,
    FIELD_AMOUNT,   /* a number, to 0.001 */
    FIELD_MEASURE,  /* a number, rounded to 0.001 */
    FIELD_DURATION, /* text with a unit, passed on as milliseconds */
    FIELD_TIME,     /* a date or a time in ISO 8601; in UTC unless it says otherwise */
    FIELD_NAMES,    /* a list of names */
    FIELD_PORTS,    /* a list of different TCP ports */
    FIELD_ADDRESS,  /* HOST:PORT */
    FIELD_LABELS,   /* an object of short texts; in a query, k=v,k=v */
    FIELD_STRINGS,  /* an object of texts */
    FIELD_ENV,      /* an object of texts whose keys are variable names */
    FIELD_RESOURCES,
    FIELD_LIMITS,  /* the same, but 0 is not dropped */
    FIELD_ARGV,    /* a shell line or a list of arguments */
    FIELD_CMD,     /* the same, with a line as long as Linux takes */
    FIELD_RECORDS, /* a list of objects, each with the fields in `members` */
    FIELD_RECORD,  /* one such object */
};

enum { NAME_MAX_BYTES = 256, STRING_MAX_BYTES = 65536, AMOUNT_MAX = 1000000000 };

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that a row is written */
struct field {
    const char *name;
    enum field_type type;
    double min, max;
    bool required;
    const char *fallback;       /* as it would be written in a query */
    const char *const *choices; /* NULL-terminated */
    const struct field *members;
    const char *needs; /* "name=choice": it means nothing unless that earlier field is so */
};

/* Copies each field of the table (which ends with a NULL name) from `given` to `checked`. In a
 * query every value is text. A name that the table lacks is appended to *ignored, which is made
 * when first needed; if `ignored` is NULL, it is an error. Gives NULL, or what is wrong, to be
 * freed with g_free. */
char *fields_check(const struct field *fields, json_t *given, bool is_query, json_t *checked,
                   json_t **ignored);

/* Whether a checked value is what leaving the field out would mean: its fallback, or else its
 * first choice, or else false. */
bool field_is_assumed(const struct field *field, json_t *value);
