#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "http/server.h"

static void listen_addresses_are_read_and_judged(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text;
        bool loopback;
    } cases[] = {
        { "127.0.0.1:7420", true },
        { "127.9.9.9:0", true },
        { "LocalHost:65535", true },
        { "[::1]:7420", true },
        { "0.0.0.0:7420", false },
        { "[::]:7420", false },
        { "128.0.0.1:1", false },
        { "127.0.0.1.example.test:80", false },
        { "localhost.example.test:80", false },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        bool loopback = !cases[i].loopback;

        assert_true(http_listen_valid(cases[i].text, &loopback));
        assert_int_equal(loopback, cases[i].loopback);
    }
}

static void malformed_listen_addresses_are_refused(G_GNUC_UNUSED void **state)
{
    static const char *const cases[] = {
        "",          "7420",     ":7420",         "host:",    "host:65536", "host:-1",
        "host:+1",   "host: 1",  "host:1x",       "::1:7420", "[::1",       "[::1]",
        "[::1]7420", "[host]:1", "http://host:1", "a b:1",
    };
    g_autofree char *long_host = g_strdup_printf("%0300d:1", 1);
    bool loopback;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (http_listen_valid(cases[i], &loopback))
            fail_msg("accepted \"%s\"", cases[i]);
    assert_false(http_listen_valid(long_host, &loopback));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listen_addresses_are_read_and_judged),
        cmocka_unit_test(malformed_listen_addresses_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
