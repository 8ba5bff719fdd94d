#include "controller/status/documents.h"

void add_brake_count(json_t *brake, const struct fleet *fleet, const struct timing *timing)
{
    struct brake_count count = brake_count(fleet, timing);
    json_object_set_new(brake, "counted", json_integer((json_int_t)count.counted));
    json_object_set_new(brake, "silent", json_integer((json_int_t)count.silent));
}
