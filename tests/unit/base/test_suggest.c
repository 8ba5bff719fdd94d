#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "base/suggest.h"

static const char *const words[] = { "listen", "lease-ttl", "database", "data-dir", "id", NULL };

static void finds_the_word_behind_a_slip(void **state G_GNUC_UNUSED)
{
    assert_string_equal(suggest("lsiten", words), "listen");
    assert_string_equal(suggest("DATABSE", words), "database");
    assert_string_equal(suggest("datadir", words), "data-dir");
    assert_string_equal(suggest("ttl", words), "lease-ttl");
    assert_string_equal(suggest("tenure-lease-ttl", words), "lease-ttl");
}

static void offers_nothing_for_a_stranger(void **state G_GNUC_UNUSED)
{
    g_autofree char *endless = g_strnfill(100000, 'a');
    assert_null(suggest("colour", words));
    assert_null(suggest("", words));
    assert_null(suggest(endless, words));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_word_behind_a_slip),
        cmocka_unit_test(offers_nothing_for_a_stranger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
