#include "controller/demand_fields.h"

#include "base/json.h"
#include "store/snapshot.h"

struct demand *demand_from_fields(const struct fleet *fleet, json_t *fields)
{
    struct demand *demand = demand_new();
    demand->template = g_strdup(field_text(fields, "template"));
    demand->region = g_strdup(field_text(fields, "region"));
    demand->labels = snapshot_parse_labels(json_object_get(fields, "labels"));
    demand->stream_memory = field_flag(fields, "stream_memory");
    demand->needs_freeze = g_strcmp0(field_text(fields, "on_host_loss"), "replace") == 0;
    snapshot_parse_resources(&demand->size, json_object_get(fields, "resources"));

    const struct template_sizes *sizes =
        demand->template ? g_hash_table_lookup(fleet->templates, demand->template) : NULL;
    if (json_object_get(fields, "cpu") && !field_flag(fields, "default_cpu"))
        demand->size.millicpu = snapshot_parse_milli(json_object_get(fields, "cpu"));
    else if (sizes)
        demand->size.millicpu = sizes->millicpu;
    if (json_object_get(fields, "memory_mb") && !field_flag(fields, "default_memory"))
        demand->size.memory_mb = field_integer(fields, "memory_mb");
    else if (sizes)
        demand->size.memory_mb = sizes->memory_mb;
    return demand;
}
