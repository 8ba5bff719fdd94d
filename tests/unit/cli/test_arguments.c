/* From the words of a command line to operands and the fields of a request. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "cli/arguments.h"

#define PARSE(invocation, ...) invocation_parse(invocation, (char *[]){ __VA_ARGS__, NULL })

static void flags_become_the_fields_of_a_request(void **state G_GNUC_UNUSED)
{
    struct invocation invocation;
    PARSE(&invocation, "create", "--memory_mb=64", "--ttl", "2m", "--label", "a=1,b=2", "-e",
          "LIST=x,y", "--persistent", "--json");
    json_auto_t *fields = flag_fields(&invocation);
    json_auto_t *wanted =
        json_pack("{si si s{ss ss} s{ss} sb}", "memory_mb", 64, "ttl_seconds", 120, "labels", "a",
                  "1", "b", "2", "env", "LIST", "x,y", "persistent", true);
    assert_true(json_equal(fields, wanted));
    invocation_clear(&invocation);
}

static void flags_end_where_the_programs_arguments_begin(void **state G_GNUC_UNUSED)
{
    struct invocation invocation;
    PARSE(&invocation, "exec", "web", "--timeout", "5s", "ls", "--json", "--");
    g_autofree char *operands = g_strjoinv(" ", operands_from(&invocation, 0));
    assert_string_equal(operands, "web ls --json --");
    assert_true(flag_number(&invocation, "timeout", 0) == 5);
    assert_false(invocation.json);
    invocation_clear(&invocation);
}

static void a_token_in_the_environment_yields_only_to_the_flag(void **state G_GNUC_UNUSED)
{
    struct invocation invocation;
    setenv("TENURE_TOKEN", "text", 1);
    setenv("TENURE_TOKEN_FILE", "from-variable", 1);
    PARSE(&invocation, "ls");
    assert_null(flag_text(&invocation, "token-file"));
    invocation_clear(&invocation);
    PARSE(&invocation, "ls", "--token-file", "from-flag");
    assert_string_equal(flag_text(&invocation, "token-file"), "from-flag");
    invocation_clear(&invocation);
    unsetenv("TENURE_TOKEN");
    unsetenv("TENURE_TOKEN_FILE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_become_the_fields_of_a_request),
        cmocka_unit_test(flags_end_where_the_programs_arguments_begin),
        cmocka_unit_test(a_token_in_the_environment_yields_only_to_the_flag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
