#include <string.h>

#include "fuzz.h"
#include "http/body.h"
#include "http/limits.h"

static int depth_of(json_t *value)
{
    int deepest = 0;
    const char *key;
    size_t index;
    json_t *member;

    json_object_foreach (value, key, member) {
        int depth = depth_of(member);
        deepest = MAX(deepest, depth);
    }
    json_array_foreach (value, index, member) {
        int depth = depth_of(member);
        deepest = MAX(deepest, depth);
    }
    return deepest + (json_is_object(value) || json_is_array(value));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    g_autofree char *problem = NULL;
    json_auto_t *body = body_parse(text, size, &problem);
    json_auto_t *plain = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);

    g_assert(!body != !problem);
    g_assert(!body || (json_is_object(body) && depth_of(body) <= HTTP_MAX_JSON_DEPTH));
    /* Within the limits, it refuses nothing that jansson takes. */
    if (json_is_object(plain) && depth_of(plain) <= HTTP_MAX_JSON_DEPTH && !memchr(text, 0, size))
        g_assert(json_equal(body, plain));
    return 0;
}
