#include "base/digest.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

/* Stored tokens and holders are known by this form. */
static void digest_is_sha256_in_lower_case(void **state)
{
    (void)state;
    g_autofree char *digits = digest_of("abc");
    assert_string_equal(digits, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(digest_is_sha256_in_lower_case) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
