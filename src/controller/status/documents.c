#include "controller/status/documents.h"

json_t *excluded_document(const size_t counts[EXCLUSION_COUNT])
{
    json_t *excluded = json_object();
    for (int i = 0; i < EXCLUSION_COUNT; i++)
        json_object_set_new(excluded, exclusion_names[i], json_integer((json_int_t)counts[i]));
    return excluded;
}

void add_brake_count(json_t *brake, const struct fleet *fleet, const struct timing *timing)
{
    struct brake_count count = brake_count(fleet, timing);
    json_object_set_new(brake, "counted", json_integer((json_int_t)count.counted));
    json_object_set_new(brake, "silent", json_integer((json_int_t)count.silent));
}
