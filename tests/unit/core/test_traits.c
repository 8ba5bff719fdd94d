#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/traits.h"

static struct traits *share(GHashTable *table, const char *source)
{
    struct traits *traits = traits_new();
    traits->source = g_strdup(source);
    traits->region = g_strdup(source);
    return traits_share(traits, table);
}

static void equal_traits_are_one_copy_until_the_last_host_lets_go(void **state)
{
    (void)state;
    g_autoptr(GHashTable) table = g_hash_table_new(g_str_hash, g_str_equal);
    struct traits *first = share(table, "eu"), *second = share(table, "eu");
    struct traits *other = share(table, "us");
    assert_ptr_equal(first, second);
    assert_string_equal(other->region, "us");

    traits_unref(first);
    traits_unref(other);
    assert_int_equal(g_hash_table_size(table), 1);
    assert_string_equal(second->region, "eu");
    traits_unref(second);
    assert_int_equal(g_hash_table_size(table), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_traits_are_one_copy_until_the_last_host_lets_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
