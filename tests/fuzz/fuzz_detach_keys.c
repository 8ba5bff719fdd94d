/* --detach-keys on the first line, and then what is typed, none of which may be lost. */
#include <string.h>

#include "cli/streams/terminal.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    struct detach_keys keys;
    if (!lines[0] || !lines[1] || !detach_keys_parse(lines[0], &keys))
        return 0;

    g_autoptr(GString) passed = g_string_new(NULL);
    bool detached = detach_keys_filter(&keys, lines[1], strlen(lines[1]), passed);
    g_assert(detached == (keys.count > 0 && keys.held == keys.count));
    g_string_append_len(passed, keys.keys, (gssize)keys.held);
    g_assert(detached ? g_str_has_prefix(lines[1], passed->str)
                      : g_str_equal(lines[1], passed->str));
    return 0;
}
