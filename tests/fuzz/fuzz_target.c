#include "fuzz.h"
#include "http/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    struct target target;
    g_autofree char *problem = target_parse(text, &target);
    const char *name;
    json_t *value;

    for (char **segment = target.path; *segment; segment++)
        g_assert(g_utf8_validate(*segment, -1, NULL));
    json_object_foreach (target.query, name, value)
        g_assert(g_utf8_validate(name, -1, NULL) && json_is_string(value));
    g_assert(!problem || *problem);
    target_clear(&target);

    /* Any text that a client escapes arrives as it was. */
    g_autofree char *original = g_utf8_make_valid(text, -1);
    g_autofree char *escaped = g_uri_escape_string(original, NULL, FALSE);
    g_autofree char *url = g_strdup_printf("/a/%s/b?q=%s", escaped, escaped);
    g_assert(!target_parse(url, &target));
    g_assert_cmpstr(target.path[1], ==, original);
    g_assert_cmpstr(json_string_value(json_object_get(target.query, "q")), ==, original);
    target_clear(&target);
    return 0;
}
