#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "http/body.h"
#include "http/limits.h"

static void assert_accepted(const char *text, size_t members)
{
    char *problem = NULL;
    json_t *body = body_parse(text, strlen(text), &problem);

    if (!body)
        fail_msg("refused: %s", problem);
    assert_true(json_is_object(body));
    assert_int_equal(json_object_size(body), members);
    json_decref(body);
}

static void assert_refused(const char *text, size_t size, const char *words)
{
    g_autofree char *problem = NULL;

    assert_null(body_parse(text, size, &problem));
    if (!strstr(problem, words))
        fail_msg("expected \"%s\" in: %s", words, problem);
}

static void bodies_as_editors_save_them_are_ordinary(G_GNUC_UNUSED void **state)
{
    assert_accepted("", 0);
    assert_accepted(" \r\n", 0);
    assert_accepted("\xEF\xBB\xBF", 0);
    assert_accepted("\xEF\xBB\xBF{\"a\": 1}\r\n", 1);
}

static void a_fault_is_named_with_its_field(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        { "{\"a\":1,\"b\":2,\"a\":3}", "\"a\": duplicate key" },
        { "{\"labels\":{\"k\":\"\",\"k\":\"\"}}", "\"labels.k\": duplicate key" },
        { "{\"cpu\":99999999999999999999}", "\"cpu\": the number is too large" },
        { "{\"s\":[{},{\"x\":\"}\\\"\",\"cpu\":1e999}]}", "\"s[1].cpu\": the number is too large" },
        { "{\"id\":\"a\\u0000\"}", "\"id\": a NUL" },
        { "{\"env\":{\"a\\u0000\":1}}", "a NUL" },
        { "{\"region\":\"\xFF\"}", "\"region\": the text is not UTF-8" },
        { "{\"region\":\"\\ud800\"}", "\"region\": invalid Unicode" },
        { "{\"cpu\":}", "\"cpu\"" },
        { "{\"cpu\":1", "end of file" },
        { "{}{}", "end of file expected" },
        { "cpu=1", "invalid JSON at byte" },
        { "[]", "must be a JSON object" },
        { "null", "must be a JSON object" },
    };
    static const char raw_nul[] = "{\"cpu\":1\0}";

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i].text, strlen(cases[i].text), cases[i].words);
    assert_refused(raw_nul, sizeof raw_nul - 1, "\"cpu\": a NUL");
}

static char *nested(size_t depth)
{
    g_autofree char *opening = g_strnfill(depth - 1, '[');
    g_autofree char *closing = g_strnfill(depth - 1, ']');

    return g_strdup_printf("{\"deep\":%s%s}", opening, closing);
}

static void nesting_stops_at_the_limit(G_GNUC_UNUSED void **state)
{
    g_autofree char *deepest = nested(HTTP_MAX_JSON_DEPTH);
    g_autofree char *too_deep = nested(HTTP_MAX_JSON_DEPTH + 1);
    g_autofree char *brackets = g_strnfill(1000, '[');
    g_autofree char *quoted = g_strdup_printf("{\"a\":\"\\\"%s\"}", brackets);

    assert_accepted(deepest, 1);
    assert_refused(too_deep, strlen(too_deep), "nested too deeply in \"deep\"");
    assert_accepted(quoted, 1);
}

static void values_stop_at_the_limit(G_GNUC_UNUSED void **state)
{
    g_autoptr(GString) text = g_string_new("{\"a\":[0]}");

    for (int values = 2; values < HTTP_MAX_JSON_VALUES; values++)
        g_string_insert(text, (gssize)text->len - 2, ",0");
    assert_accepted(text->str, 1);
    g_string_insert(text, (gssize)text->len - 2, ",0");
    assert_refused(text->str, text->len, "too many values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bodies_as_editors_save_them_are_ordinary),
        cmocka_unit_test(a_fault_is_named_with_its_field),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(values_stop_at_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
