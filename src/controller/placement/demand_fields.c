#include "controller/placement/demand_fields.h"

#include <string.h>

#include "base/json.h"
#include "store/snapshot.h"

const char *spread_objection(json_t *fields)
{
    const char *spread = field_text(fields, "spread");
    if (spread && !field_text(fields, "group"))
        return "spread needs a group, whose members it keeps apart";
    if (spread && strpbrk(spread, "=,"))
        return "spread must be host, region or the key of a label, which has no \"=\" or \",\"";
    return NULL;
}

static void read_spread(struct demand *demand, json_t *fields)
{
    const char *project = field_text(fields, "project");
    if (!field_text(fields, "spread"))
        return;
    demand->spread = g_strdup(field_text(fields, "spread"));
    demand->group =
        g_strconcat(project ? project : DEFAULT_PROJECT, "/", field_text(fields, "group"), NULL);
    demand->present_host = g_strdup(field_text(fields, "owner_agent_id"));
}

struct demand *demand_from_fields(json_t *fields)
{
    struct demand *demand = demand_new();
    demand->template = g_strdup(field_text(fields, "template"));
    demand->region = g_strdup(field_text(fields, "region"));
    demand->labels = snapshot_parse_labels(json_object_get(fields, "labels"));
    demand->features = snapshot_parse_names(json_object_get(fields, "features"));
    demand->stream_memory = field_flag(fields, "stream_memory");
    const char *replace_when = field_text(fields, "replace_when");
    demand->needs_freeze = g_strcmp0(field_text(fields, "on_host_loss"), "replace") == 0 &&
                           (!replace_when || g_str_equal(replace_when, "frozen"));
    demand->is_move = field_flag(fields, "is_move");
    demand->is_early = field_flag(fields, "is_early");
    json_t *apart = json_object_get(fields, "apart"); /* as demand_document has it */
    read_spread(demand, apart ? apart : fields);
    snapshot_parse_resources(&demand->size, json_object_get(fields, "resources"));

    demand->default_cpu = !json_object_get(fields, "cpu");
    demand->default_memory = !json_object_get(fields, "memory_mb");
    demand->default_disk = !json_object_get(fields, "disk_mb");
    if (!demand->default_cpu)
        demand->size.millicpu = amount_to_milli(json_object_get(fields, "cpu"));
    if (!demand->default_memory)
        demand->size.memory_mb = field_integer(fields, "memory_mb");
    demand_limit_disk(demand, field_integer(fields, "disk_mb"));
    json_t *implied = json_object_get(fields, "implied_features");
    for (size_t i = 0; i < json_array_size(implied); i++)
        demand_require(demand, json_string_value(json_array_get(implied, i)));
    return demand;
}

struct demand *demand_from_text(const char *text)
{
    json_auto_t *fields = json_loads(text, 0, NULL);
    return demand_from_fields(fields);
}
