#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>

#include "controller/api/request_digest.h"
#include "controller/api/route_fields.h"

static char *digest_with(const struct field *table, const char *text)
{
    json_auto_t *given = json_loads(text, 0, NULL), *checked = json_object();
    assert_null(fields_check(table, given, false, checked, NULL));
    json_object_set_new(checked, "actor", json_string("no part of it"));
    json_auto_t *digest = request_digest(table, checked);
    return g_strdup(json_string_value(digest));
}

static void expect_digest(const struct field *table, const char *text, const char *expected)
{
    g_autofree char *digest = digest_with(table, text);
    assert_string_equal(digest, expected);
}

/* As they stand in tests/release/database.sql. */
#define PLAIN "05c3f69c56cf106683d695d2e94ef90e"
#define TEMPLATED "1c1dc46eb76fe8c89af96abc2a12fe25"

static void digests_are_those_of_the_release(void **state)
{
    (void)state;
    expect_digest(sandbox_fields, "{\"id\": \"a\"}", PLAIN);
    expect_digest(sandbox_fields, "{\"cpu\": 1, \"persistent\": false, \"dry_run\": false}", PLAIN);
    expect_digest(sandbox_fields, "{\"template\": \"small\"}", TEMPLATED);
}

static void new_field_changes_the_digest_only_when_it_is_not_its_default(void **state)
{
    (void)state;
    static const char *const policies[] = { "never", "always", NULL };
    static const struct field added[] = {
        { "a_choice", FIELD_CHOICE, .fallback = "never", .choices = policies },
        { "an_amount", FIELD_AMOUNT, 0, 100, .fallback = "5" },
        { "on_by_default", FIELD_FLAG, .fallback = "true" },
        { "off_by_default", FIELD_FLAG },
    };
    g_autoptr(GArray) later = g_array_new(true, true, sizeof(struct field));
    for (const struct field *field = sandbox_fields; field->name; field++)
        g_array_append_vals(later, field, 1);
    g_array_append_vals(later, added, G_N_ELEMENTS(added));
    const struct field *table = (const struct field *)later->data;

    expect_digest(table, "{}", PLAIN);
    expect_digest(table, "{\"an_amount\": 5.0, \"off_by_default\": false}", PLAIN);
    static const char *const different[] = { "{\"a_choice\": \"always\"}",
                                             "{\"on_by_default\": false}",
                                             "{\"off_by_default\": true}" };
    for (size_t i = 0; i < G_N_ELEMENTS(different); i++) {
        g_autofree char *digest = digest_with(table, different[i]);
        assert_string_not_equal(digest, PLAIN);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digests_are_those_of_the_release),
        cmocka_unit_test(new_field_changes_the_digest_only_when_it_is_not_its_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
