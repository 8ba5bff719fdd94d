#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/shortlist.h"

static void shortlist_is_the_start_of_a_full_sort(void **state)
{
    (void)state;
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        size_t limit = (size_t)g_rand_int_range(chance, 1, 20);
        bool by_id = round % 2;
        struct shortlist few = shortlist_new(limit, by_id), all = shortlist_new(1000, by_id);
        for (int left = g_rand_int_range(chance, 0, 300); left; left--) {
            g_autofree char *id = g_strdup_printf("h%d", left);
            struct host *host = host_new(id);
            double rank = g_rand_int_range(chance, 0, 5), tie = g_rand_int_range(chance, 0, 3);
            shortlist_offer(&few, host, rank, tie);
            shortlist_offer(&all, host, rank, tie);
            host_unref(host);
        }
        shortlist_finish(&few);
        shortlist_finish(&all);
        assert_int_equal(few.entries->len, MIN(limit, all.entries->len));
        for (unsigned i = 0; i < few.entries->len; i++)
            assert_ptr_equal(g_array_index(few.entries, struct shortlisted, i).host,
                             g_array_index(all.entries, struct shortlisted, i).host);
        shortlist_clear(&few);
        shortlist_clear(&all);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(shortlist_is_the_start_of_a_full_sort) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
