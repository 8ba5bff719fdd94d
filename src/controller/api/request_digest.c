#include "controller/api/request_digest.h"

#include <glib.h>

#include "base/digest.h"
#include "core/demand.h"

enum { DIGEST_DIGITS = 32 };

json_t *request_digest(const struct field *table, json_t *fields)
{
    json_auto_t *contents = json_object();
    for (const struct field *field = table; field->name; field++) {
        json_t *value = json_object_get(fields, field->name);
        if (value && !field_is_assumed(field, value) && !g_str_equal(field->name, "id"))
            json_object_set(contents, field->name, value);
    }

    /* The first release spelt these defaults out, so they stay. Never add to them. */
    json_auto_t *spelt_out = json_object_get(contents, "template")
                                 ? json_pack("{s:s}", "on_host_loss", "keep")
                                 : json_pack("{s:s, s:i, s:i}", "on_host_loss", "keep", "cpu",
                                             DEFAULT_CPU, "memory_mb", DEFAULT_MEMORY_MB);
    json_object_update_missing(contents, spelt_out);

    char *text = json_dumps(contents, JSON_COMPACT | JSON_SORT_KEYS);
    g_autofree char *hash = digest_of(text);
    free(text);
    return json_stringn(hash, DIGEST_DIGITS);
}
