#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "http/target.h"

static void targets_are_split_and_then_decoded(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text, *path, *query;
    } cases[] = {
        { "/", "", "{}" },
        { "/a/b/", "a|b", "{}" },
        { "//a/b", "a|b", "{}" },
        { "/a//b", "a||b", "{}" },
        { "/a%2Fb/c+d%20%C3%A9", "a/b|c+d é", "{}" },
        { "/a%3Fb?", "a?b", "{}" },
        { "/a/?flag&&x=1+2%2B3&y=a=b%26c", "a", "{\"flag\":\"\",\"x\":\"1 2+3\",\"y\":\"a=b&c\"}" },
        { "/?path=/a/b?c", "", "{\"path\":\"/a/b?c\"}" },
        { "/a?to=http://b/c", "a", "{\"to\":\"http://b/c\"}" },
        { "http://localhost:1/a?b=c", "a", "{\"b\":\"c\"}" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct target target;

        assert_null(target_parse(cases[i].text, &target));
        g_autofree char *path = g_strjoinv("|", target.path);
        g_autofree char *query = json_dumps(target.query, JSON_COMPACT);
        assert_string_equal(path, cases[i].path);
        assert_string_equal(query, cases[i].query);
        target_clear(&target);
    }
}

static void a_bad_target_names_its_faulty_part(G_GNUC_UNUSED void **state)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        { "/a/b%00z", "the path" },    { "/a/%FF", "the path" },
        { "/a/\xC3", "the path" },     { "/a%2/b", "the path" },
        { "/?x=a%00b", "\"x\" must" }, { "/?x=100%", "%25" },
        { "/?%00=1", "the name" },     { "/?x=1&%78=2", "\"x\" is given twice" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct target target;
        g_autofree char *problem = target_parse(cases[i].text, &target);

        if (!problem || !strstr(problem, cases[i].words))
            fail_msg("%s gave: %s", cases[i].text, problem ? problem : "no error");
        target_clear(&target);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(targets_are_split_and_then_decoded),
        cmocka_unit_test(a_bad_target_names_its_faulty_part),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
