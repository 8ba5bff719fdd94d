#include "controller/placement/newer_fields.h"

#include <glib.h>

#include "base/json.h"

static const struct {
    const char *name;
    const char *as_before; /* a value that asks for nothing new; or NULL */
    const char *feature;   /* NULL if hosts have no part in it */
} newer_fields[] = {
    { "group", NULL, NULL },
    { "spread", NULL, NULL },
    { "replace_when", "frozen", "replace_when" },
    { "restart", "never", "restart" },
    { "stop_grace_seconds", NULL, "stop_grace" },
    { "keep_files_seconds", NULL, "keep_files" },
    { "ports", NULL, "ports" },
};

/* As a custom resource, a host's ports are counted, reserved and held to quotas with no rule of
 * their own. */
static void reserve_ports(json_t *fields)
{
    size_t count = json_array_size(json_object_get(fields, "ports"));
    if (!count)
        return;
    json_t *resources = json_pack("{sI}", "published_ports", (json_int_t)count);
    json_object_update_missing(resources, json_object_get(fields, "resources"));
    json_object_set_new(fields, "resources", resources);
}

void note_newer_fields(json_t *fields)
{
    json_auto_t *features = json_array();
    reserve_ports(fields);
    for (size_t i = 0; i < G_N_ELEMENTS(newer_fields); i++) {
        const char *name = newer_fields[i].name, *as_before = newer_fields[i].as_before;
        if (!json_object_get(fields, name) ||
            (as_before && !g_strcmp0(field_text(fields, name), as_before)))
            continue;
        json_object_set_new(fields, "newer_field", json_string(name));
        if (newer_fields[i].feature)
            json_array_append_new(features, json_string(newer_fields[i].feature));
    }
    if (json_array_size(features))
        json_object_set(fields, "implied_features", features);
}
