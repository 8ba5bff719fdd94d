#include "base/json.h"

const char *field_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

json_int_t field_integer(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

double field_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

bool field_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}
