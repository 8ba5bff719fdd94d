/* A query ("?...") or a JSON body, checked against the fields of every route. */
#include "base/id.h"
#include "controller/api/routes.h"
#include "fuzz.h"
#include "http/body.h"
#include "http/target.h"

static void assert_in_form(const struct field *field, const json_t *value)
{
    double number = json_number_value(value);

    if (!value) {
        g_assert(!field->required && !field->fallback);
        return;
    }
    g_assert(!json_is_null(value));
    if (json_is_number(value))
        g_assert(number >= field->min && number <= field->max);
    if (field->type == FIELD_INTEGER || field->type == FIELD_DURATION)
        g_assert(json_is_integer(value));
    if (field->type == FIELD_ID)
        g_assert(is_id(json_string_value(value)));
    if (field->type == FIELD_TEXT)
        g_assert(json_is_string(value) && (double)json_string_length(value) <= field->max);
    if (field->type == FIELD_CHOICE)
        g_assert(g_strv_contains(field->choices, json_string_value(value)));
}

/* Unknown names are let through, as for a host, so that one input reaches every table. */
static void check(const struct field *fields, const json_t *input, bool is_query)
{
    json_auto_t *given = json_deep_copy(input), *checked = json_object(), *ignored = NULL;
    g_autofree char *error = fields_check(fields, given, is_query, checked, &ignored);
    size_t known = 0;

    if (error)
        return;
    for (const struct field *field = fields; field->name; field++) {
        assert_in_form(field, json_object_get(checked, field->name));
        known += json_object_get(checked, field->name) != NULL;
    }
    g_assert(known == json_object_size(checked));

    g_autofree char *text = json_dumps(checked, 0);
    g_autofree char *strict_error = fields_check(fields, given, is_query, checked, NULL);
    g_assert(text && !strict_error == !ignored);
}

static void check_every_route(const json_t *input, bool is_query)
{
    for (const struct route *route = routes; route->method; route++) {
        const struct field *fields = is_query ? route->query : route->body;

        if (fields)
            check(fields, input, is_query);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_autofree char *problem = NULL;

    if (*text == '?') {
        struct target target;

        problem = target_parse(text, &target);
        if (!problem)
            check_every_route(target.query, true);
        target_clear(&target);
    } else {
        json_auto_t *body = body_parse((const char *)data, size, &problem);

        if (body)
            check_every_route(body, false);
    }
    return 0;
}
