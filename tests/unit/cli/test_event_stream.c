#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "cli/event_stream.h"

static void note(void *seen, const char *name, json_t *data)
{
    const char *text = json_string_value(json_object_get(data, "t"));
    g_string_append_printf(seen, "[%s %s]", name, text ? text : "?");
}

static void events_are_the_same_wherever_the_stream_is_cut(void **state G_GNUC_UNUSED)
{
    const char *text = ": quiet\n\nevent: stdout\ndata: {\"t\":\"é\"}\n\n"
                       "id: 4\r\ndata:{\"t\":\"b\"}\r\n\r\ndata: half {\n\n"
                       "event: exit\ndata: {\"t\":\"unfinished\"}\n";
    for (size_t cut = 0; cut <= strlen(text); cut++) {
        g_autoptr(GString) seen = g_string_new(NULL);
        struct event_stream stream = { note, seen };
        event_stream_feed(&stream, text, cut);
        event_stream_feed(&stream, text + cut, strlen(text) - cut);
        event_stream_clear(&stream);
        assert_string_equal(seen->str, "[stdout é][ b][ ?]");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_are_the_same_wherever_the_stream_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
