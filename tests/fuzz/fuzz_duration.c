#include "base/duration.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    int64_t ms = -1, again_ms = -1;

    if (!duration_parse(text, &ms))
        return 0;
    g_assert(ms >= 0);
    g_assert(duration_parse(DURATION_TEXT(ms), &again_ms));
    g_assert_cmpint(again_ms, ==, ms);
    return 0;
}
