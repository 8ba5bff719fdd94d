#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "cli/output.h"

static void what_could_steer_a_terminal_is_escaped(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "zürich 東京", "zürich 東京" },
        { "a\033[2Jb", "a\\x1b[2Jb" },
        { "a\r\nb\t\177", "a\\x0d\\x0ab\\x09\\x7f" },
        { "\302\2332J", "\\u009b2J" },
        { "\342\200\217", "\\u200f" },
        { "\2332J", "\357\277\2752J" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shown = escape_for_terminal(cases[i][0]);
        assert_string_equal(shown, cases[i][1]);
    }
}

static void columns_line_up_by_width_on_the_screen(void **state G_GNUC_UNUSED)
{
    static const struct column columns[] = {
        { "A", "a" }, { "B", "b", cell_seconds }, { "C", "c", .alarming = "yes" }, { NULL }
    };
    json_auto_t *rows = json_loads("[{\"a\": \"東京\", \"b\": 93, \"c\": true},"
                                   " {\"a\": \"é\", \"b\": 0.26, \"c\": {\"gpu\": 0.5}},"
                                   " {\"b\": 90000, \"c\": 1798207000000001}]",
                                   0, NULL);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    print_table(stream, columns, rows);
    fclose(stream);
    assert_string_equal(text, "A     B      C\n"
                              "東京  1m33s  yes\n"
                              "é     0.3s   gpu=0.5\n"
                              "-     1d1h   1798207000000001\n");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_could_steer_a_terminal_is_escaped),
        cmocka_unit_test(columns_line_up_by_width_on_the_screen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
