#include "controller/api/fields.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#include "base/digest.h"
#include "base/duration.h"
#include "base/id.h"
#include "base/suggest.h"

#define LETTERS_AND_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS

enum { HASH_DIGITS = 32, LINE_MAX_BYTES = 131000 };

static bool within(const struct field *field, double value)
{
    return value >= field->min && value <= field->max;
}

static bool is_text(const json_t *value, size_t min_bytes, size_t max_bytes)
{
    return json_is_string(value) && json_string_length(value) >= min_bytes &&
           json_string_length(value) <= max_bytes;
}

static json_t *keep_if(bool valid, json_t *value)
{
    return valid ? json_incref(value) : NULL;
}

/* Each reader gives a new reference to the canonical value, or NULL if the value is bad. */

static json_t *read_id(const struct field *field, json_t *value)
{
    (void)field;
    return keep_if(json_is_string(value) && is_id(json_string_value(value)), value);
}

static json_t *read_text(const struct field *field, json_t *value)
{
    return keep_if(is_text(value, (size_t)field->min, (size_t)field->max), value);
}

static json_t *read_secret(const struct field *field, json_t *value)
{
    if (!is_text(value, 1, (size_t)field->max))
        return read_text(field, value);
    g_autofree char *hash = digest_of(json_string_value(value));
    return json_stringn_nocheck(hash, HASH_DIGITS);
}

static json_t *read_base64(const struct field *field, json_t *value)
{
    if (!is_text(value, 0, ((size_t)field->max + 2) / 3 * 4))
        return NULL;
    const char *text = json_string_value(value);
    const char *padding = text + strspn(text, LETTERS_AND_DIGITS "+/");
    bool padded = !*padding || strcmp(padding, "=") == 0 || strcmp(padding, "==") == 0;
    return keep_if(padded && json_string_length(value) % 4 == 0, value);
}

static json_t *read_choice(const struct field *field, json_t *value)
{
    return keep_if(
        json_is_string(value) && g_strv_contains(field->choices, json_string_value(value)), value);
}

static json_t *read_flag(const struct field *field, json_t *value)
{
    (void)field;
    return keep_if(json_is_boolean(value), value);
}

static json_t *read_integer(const struct field *field, json_t *value)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || !within(field, number) || number != floor(number))
        return NULL;
    return json_is_integer(value) ? json_incref(value) : json_integer((json_int_t)number);
}

static json_t *read_measure(const struct field *field, json_t *value)
{
    double number = json_number_value(value);
    return json_is_number(value) && within(field, number)
               ? amount_from_milli(llround(number * 1000))
               : NULL;
}

static json_t *read_amount(const struct field *field, json_t *value)
{
    double milli = json_number_value(value) * 1000;
    return fabs(milli - round(milli)) < 0.001 ? read_measure(field, value) : NULL;
}

static json_t *read_duration(const struct field *field, json_t *value)
{
    int64_t ms = 0;
    const char *text = json_string_value(value);
    if (!text || (strcmp(text, "0") != 0 && !duration_parse(text, &ms)))
        return NULL;
    return within(field, (double)ms) ? json_integer(ms) : NULL;
}

static json_t *read_time(const struct field *field, json_t *value)
{
    (void)field;
    if (!is_text(value, 1, NAME_MAX_BYTES))
        return NULL;
    g_autoptr(GString) text = g_string_new(json_string_value(value));
    if (text->len == strlen("2026-01-31"))
        g_string_append(text, "T00:00:00");
    if (text->len > strlen("2026-01-31T")) /* in a query, the plus of a zone has become a space */
        g_strdelimit(text->str + strlen("2026-01-31T"), " ", '+');
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) given = g_date_time_new_from_iso8601(text->str, utc);
    g_autoptr(GDateTime) moment = given ? g_date_time_to_utc(given) : NULL;
    g_autofree char *canonical =
        moment && g_date_time_get_year(moment) >= 1000 ? g_date_time_format_iso8601(moment) : NULL;
    return canonical ? json_string(canonical) : NULL;
}

static json_t *read_list(const struct field *field, json_t *list, size_t min_bytes,
                         size_t max_bytes)
{
    bool valid = json_is_array(list) && within(field, (double)json_array_size(list));
    for (size_t i = 0; valid && i < json_array_size(list); i++)
        valid = is_text(json_array_get(list, i), min_bytes, max_bytes);
    return keep_if(valid, list);
}

static json_t *read_names(const struct field *field, json_t *value)
{
    return read_list(field, value, 1, NAME_MAX_BYTES);
}

/* An empty list is absent. */
static json_t *read_ports(const struct field *field, json_t *list)
{
    bool valid = json_is_array(list) && within(field, (double)json_array_size(list));
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        json_int_t port = json_integer_value(json_array_get(list, i));
        valid = port >= 1 && port <= UINT16_MAX;
        for (size_t earlier = 0; valid && earlier < i; earlier++)
            valid = port != json_integer_value(json_array_get(list, earlier));
    }
    return valid && !json_array_size(list) ? json_null() : keep_if(valid, list);
}

/* It goes into other programs' URLs, so it may hold nothing but a host and a port. */
static json_t *read_address(const struct field *field, json_t *value)
{
    (void)field;
    const char *text = is_text(value, 1, NAME_MAX_BYTES) ? json_string_value(value) : "";
    size_t host_bytes = *text == '[' ? 1 + strspn(text + 1, G_CSET_DIGITS "abcdefABCDEF:.")
                                     : strspn(text, LETTERS_AND_DIGITS ".-");
    const char *between = *text == '[' ? "]:" : ":", *rest = text + host_bytes;
    return keep_if(
        host_bytes > 0 && g_str_has_prefix(rest, between) &&
            g_ascii_string_to_unsigned(rest + strlen(between), 10, 1, UINT16_MAX, NULL, NULL),
        value);
}

static json_t *read_argv(const struct field *field, json_t *value)
{
    if (json_is_string(value))
        return keep_if(is_text(value, 1, STRING_MAX_BYTES), value);
    return is_text(json_array_get(value, 0), 1, STRING_MAX_BYTES)
               ? read_list(field, value, 0, STRING_MAX_BYTES)
               : NULL;
}

static json_t *read_cmd(const struct field *field, json_t *value)
{
    return json_is_string(value) ? keep_if(is_text(value, 1, LINE_MAX_BYTES), value)
                                 : read_argv(field, value);
}

static json_t *read_entry(enum field_type type, const char *key, json_t *value)
{
    static const struct field amount = { .max = AMOUNT_MAX };
    if (!*key || strlen(key) > NAME_MAX_BYTES)
        return NULL;
    switch (type) {
    case FIELD_RESOURCES:
    case FIELD_LIMITS:
        return read_amount(&amount, value);
    case FIELD_LABELS:
        return keep_if(!strpbrk(key, "=,") && is_text(value, 0, NAME_MAX_BYTES), value);
    case FIELD_ENV:
        return keep_if(!g_ascii_isdigit(*key) && !key[strspn(key, LETTERS_AND_DIGITS "_")] &&
                           is_text(value, 0, STRING_MAX_BYTES),
                       value);
    default:
        return keep_if(is_text(value, 0, STRING_MAX_BYTES), value);
    }
}

/* An object with no entry left is absent. */
static json_t *read_object(const struct field *field, json_t *object)
{
    if (!json_is_object(object) || !within(field, (double)json_object_size(object)))
        return NULL;
    json_auto_t *checked = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (json_is_null(value))
            continue;
        json_t *entry = read_entry(field->type, key, value);
        if (!entry)
            return NULL;
        if (field->type == FIELD_RESOURCES && json_is_integer(entry) &&
            json_integer_value(entry) == 0)
            json_decref(entry);
        else
            json_object_set_new(checked, key, entry);
    }
    return json_object_size(checked) ? json_incref(checked) : json_null();
}

static json_t *read_records(const struct field *field, json_t *list)
{
    return keep_if(json_is_array(list) && within(field, (double)json_array_size(list)), list);
}

static json_t *read_record(const struct field *field, json_t *object)
{
    (void)field;
    return json_is_object(object) ? json_object() : NULL; /* which check_record fills */
}

static const struct {
    json_t *(*read)(const struct field *field, json_t *value);
    const char *expected; /* with MIN, MAX and CHOICES to fill in */
} types[] = {
    [FIELD_ID] = { read_id, "an id: " ID_RULE },
    [FIELD_TEXT] = { read_text, "a string of MIN to MAX bytes" },
    [FIELD_SECRET] = { read_secret, "a string of up to MAX bytes" },
    [FIELD_BASE64] = { read_base64, "up to MAX bytes in padded base64" },
    [FIELD_CHOICE] = { read_choice, "one of: CHOICES" },
    [FIELD_FLAG] = { read_flag, "true or false" },
    [FIELD_INTEGER] = { read_integer, "a whole number from MIN to MAX" },
    [FIELD_AMOUNT] = { read_amount, "a number from MIN to MAX, with at most three decimals" },
    [FIELD_MEASURE] = { read_measure, "a number from MIN to MAX" },
    [FIELD_DURATION] = { read_duration, "a duration with a unit, such as 25s, of up to MAX ms" },
    [FIELD_TIME] = { read_time,
                     "a date such as 2026-01-31, or a time such as 2026-01-31T09:30:00Z" },
    [FIELD_NAMES] = { read_names, "a list of up to MAX strings, each of 1 to 256 bytes" },
    [FIELD_PORTS] = { read_ports, "a list of up to MAX different ports, each from 1 to 65535" },
    [FIELD_ADDRESS] = { read_address, "HOST:PORT, with an IPv6 address in brackets" },
    [FIELD_LABELS] = { read_object, "up to MAX labels whose keys and values are strings of up to "
                                    "256 bytes, with no \"=\" or \",\" in a key" },
    [FIELD_STRINGS] = { read_object, "an object of up to MAX strings, each of up to 65536 bytes" },
    [FIELD_ENV] = { read_object, "an object of up to MAX strings, each of up to 65536 bytes, whose "
                                 "keys are variable names such as LOG_LEVEL" },
    [FIELD_RESOURCES] = { read_object, "an object of up to MAX amounts from 0 to 1000000000, such "
                                       "as {\"gpu\": 2}" },
    [FIELD_LIMITS] = { read_object, "an object of up to MAX limits from 0 to 1000000000, such as "
                                    "{\"gpu\": 2}" },
    [FIELD_ARGV] = { read_argv, "a shell line, or a list of up to MAX arguments, each of up "
                                "to 65536 bytes" },
    [FIELD_CMD] = { read_cmd,
                    "a shell line of 1 to 131000 bytes, or a list of up to MAX arguments" },
    [FIELD_RECORDS] = { read_records, "a list of up to MAX objects" },
    [FIELD_RECORD] = { read_record, "an object" },
};

static char *describe_bad(const struct field *field, const char *verb)
{
    g_autofree char *min = g_strdup_printf("%.15g", field->min);
    g_autofree char *max = g_strdup_printf("%.15g", field->max);
    g_autofree char *choices = field->choices ? g_strjoinv(", ", (char **)field->choices) : NULL;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s %s", field->name, verb, types[field->type].expected);
    g_string_replace(text, "MIN", min, 1);
    g_string_replace(text, "MAX", max, 1);
    g_string_replace(text, "CHOICES", choices ? choices : "", 1);
    return g_string_free(text, false);
}

static json_t *labels_from_query(const char *text)
{
    json_auto_t *labels = json_object();
    g_auto(GStrv) pairs = g_strsplit(text, ",", 0);
    for (char **pair = pairs; *pair; pair++) {
        char *value = strchr(*pair, '=');
        if (!value)
            return NULL;
        *value++ = '\0';
        json_object_set_new(labels, *pair, json_string(value));
    }
    return json_incref(labels);
}

/* The JSON value that a query's text stands for; NULL if it can stand for none. */
static json_t *from_query(const struct field *field, const char *text)
{
    switch (field->type) {
    case FIELD_FLAG:
        if (!*text || strcmp(text, "1") == 0 || g_ascii_strcasecmp(text, "true") == 0)
            return json_true();
        return strcmp(text, "0") == 0 || g_ascii_strcasecmp(text, "false") == 0 ? json_false()
                                                                                : NULL;
    case FIELD_INTEGER:
    case FIELD_AMOUNT:
        return json_loads(text, JSON_DECODE_ANY, NULL);
    case FIELD_LABELS:
        return labels_from_query(text);
    default:
        return json_string(text);
    }
}

bool field_is_assumed(const struct field *field, json_t *value)
{
    if (!field->fallback && field->choices)
        return g_strcmp0(json_string_value(value), field->choices[0]) == 0;
    if (!field->fallback)
        return json_is_false(value);
    json_auto_t *written = from_query(field, field->fallback);
    json_auto_t *assumed = types[field->type].read(field, written);
    return json_equal(value, assumed);
}

/* Replaces each record with its checked form. Records come from hosts, so they may say more. */
static char *check_records(const struct field *field, json_t *records)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_auto_t *given = json_incref(json_array_get(records, i)), *ignored = NULL;
        if (!json_is_object(given))
            return describe_bad(field, "must be");
        json_array_set_new(records, i, json_object());
        g_autofree char *error =
            fields_check(field->members, given, false, json_array_get(records, i), &ignored);
        if (error)
            return g_strdup_printf("%s[%zu].%s", field->name, i, error);
    }
    return NULL;
}

static char *check_record(const struct field *field, json_t *given, json_t *checked)
{
    json_auto_t *ignored = NULL;
    g_autofree char *error = fields_check(field->members, given, false, checked, &ignored);
    return error ? g_strdup_printf("%s.%s", field->name, error) : NULL;
}

static bool has_what_it_needs(const struct field *field, json_t *checked)
{
    g_auto(GStrv) needed = g_strsplit(field->needs, "=", 2);
    return g_strcmp0(field_text(checked, needed[0]), needed[1]) == 0;
}

static char *check_field(const struct field *field, json_t *given, bool is_query, json_t *checked)
{
    /* In a query, "after=" with nothing behind it is how a script says "none yet". */
    bool absent = !given || json_is_null(given) ||
                  (is_query && !json_string_length(given) && field->type != FIELD_FLAG);
    if (absent && field->required)
        return describe_bad(field, "is required, and must be");
    if (absent && !field->fallback)
        return NULL;

    json_auto_t *value = absent     ? from_query(field, field->fallback)
                         : is_query ? from_query(field, json_string_value(given))
                                    : json_incref(given);
    json_t *canonical = value ? types[field->type].read(field, value) : NULL;
    if (!canonical)
        return describe_bad(field, "must be");
    if (field->needs && !has_what_it_needs(field, checked)) {
        json_decref(canonical);
        return g_strdup_printf("%s needs %s", field->name, field->needs);
    }
    if (!json_is_null(canonical))
        json_object_set_new_nocheck(checked, field->name, canonical);
    if (field->type == FIELD_RECORD)
        return check_record(field, value, canonical);
    return field->members ? check_records(field, canonical) : NULL;
}

static char *check_name(const struct field *fields, const char *name, json_t **ignored)
{
    for (const struct field *field = fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return NULL;
    if (ignored) {
        *ignored = *ignored ? *ignored : json_array();
        json_array_append_new(*ignored, json_string(name));
        return NULL;
    }
    const char *meant = strlen(name) <= ID_MAX_BYTES ? SUGGEST_ROW(name, fields) : NULL;
    if (meant)
        return g_strdup_printf("unknown field \"%s\"; did you mean \"%s\"?", name, meant);
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct field *field = fields; field->name; field++)
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", field->name);
    return g_strdup_printf("unknown field \"%.128s\"; this request takes %s", name,
                           known->len ? known->str : "none");
}

char *fields_check(const struct field *fields, json_t *given, bool is_query, json_t *checked,
                   json_t **ignored)
{
    char *error = NULL;
    for (void *at = json_object_iter(given); at && !error; at = json_object_iter_next(given, at))
        error = check_name(fields, json_object_iter_key(at), ignored);
    for (const struct field *field = fields; field->name && !error; field++)
        error = check_field(field, json_object_get(given, field->name), is_query, checked);
    return error;
}
