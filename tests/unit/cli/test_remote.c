/* When a listing has another page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "cli/remote.h"

static bool goes_on(const char *page_text, const char *after_text)
{
    json_auto_t *page = json_loads(page_text, 0, NULL);
    json_auto_t *after = after_text ? json_loads(after_text, JSON_DECODE_ANY, NULL) : NULL;
    return listing_goes_on(page, after);
}

static void a_short_or_empty_page_does_not_end_a_listing(void **state G_GNUC_UNUSED)
{
    assert_true(goes_on("{\"items\": [{}], \"next\": \"b\"}", NULL));
    assert_true(goes_on("{\"items\": [], \"next\": \"b\"}", "\"a\""));
    assert_true(goes_on("{\"items\": [], \"next\": 8}", "7"));
}

static void a_listing_ends_when_its_cursor_is_gone_or_stands_still(void **state G_GNUC_UNUSED)
{
    assert_false(goes_on("{\"items\": [{}]}", NULL));
    assert_false(goes_on("{\"items\": [{}], \"next\": null}", "\"a\""));
    assert_false(goes_on("{\"items\": [], \"next\": 7}", "7"));
}

static void a_cursor_is_escaped(void **state G_GNUC_UNUSED)
{
    json_auto_t *query = json_pack("{ss}", "after", "a+b/c=&d #%");
    g_autofree char *path = query_path("/x", query);
    assert_string_equal(path, "/x?after=a%2Bb%2Fc%3D%26d%20%23%25");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_or_empty_page_does_not_end_a_listing),
        cmocka_unit_test(a_listing_ends_when_its_cursor_is_gone_or_stands_still),
        cmocka_unit_test(a_cursor_is_escaped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
