#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "base/duration.h"

static void reads_durations_as_people_write_them(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *text;
        int64_t ms;
    } cases[] = {
        { "250ms", 250 },        { "1.5s", 1500 },      { ".5s", 500 },      { "5m", 300000 },
        { "1h30m", 5400000 },    { "1h 30m", 5400000 }, { "7d", 604800000 }, { " 10 S ", 10000 },
        { "2 minutes", 120000 }, { "0s", 0 },           { "1.001s", 1001 },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ms = -1;
        assert_true(duration_parse(cases[i].text, &ms));
        assert_int_equal(ms, cases[i].ms);
    }
}

static void refuses_what_it_would_have_to_guess(void **state G_GNUC_UNUSED)
{
    static const char *const cases[] = {
        "",     "10",   "0",      "s",    ".s",       "-5s",   "1e3s",
        "infs", "1,5s", "1.2.3s", "1h30", "5 months", "0x10s", "99999999999999999999d"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_false(duration_parse(cases[i], &(int64_t){ 0 }));
}

static void writes_one_unit(void **state G_GNUC_UNUSED)
{
    assert_string_equal(DURATION_TEXT(0), "0s");
    assert_string_equal(DURATION_TEXT(250), "250ms");
    assert_string_equal(DURATION_TEXT(60500), "60.5s");
    assert_string_equal(DURATION_TEXT(90000), "90s");
    assert_string_equal(DURATION_TEXT(604800000), "7d");
}

static void reads_back_whatever_it_writes(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 10000; i++) {
        int64_t ms = (int64_t)g_rand_int_range(random, 0, 1000000) << (i % 20), read = -1;
        assert_true(duration_parse(DURATION_TEXT(ms), &read));
        assert_int_equal(read, ms);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_durations_as_people_write_them),
        cmocka_unit_test(refuses_what_it_would_have_to_guess),
        cmocka_unit_test(writes_one_unit),
        cmocka_unit_test(reads_back_whatever_it_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
