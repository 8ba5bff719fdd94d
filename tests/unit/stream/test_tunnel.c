#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "stream/tunnel.h"

static void only_https_and_loopback_may_be_given_a_ticket(G_GNUC_UNUSED void **state)
{
    const char *const private[] = { "https://c1.test:7420", "http://127.0.0.1:7420",
                                    "http://localhost", "http://[::1]:1/prefix" };
    const char *const open[] = { "http://c1.test",           "http://127.0.0.1.test",
                                 "http://127.0.0.1@c1.test", "ftp://localhost",
                                 "localhost:7420",           "" };
    for (size_t i = 0; i < G_N_ELEMENTS(private); i++)
        assert_true(tunnel_is_private(private[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(open); i++)
        assert_false(tunnel_is_private(open[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_https_and_loopback_may_be_given_a_ticket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
