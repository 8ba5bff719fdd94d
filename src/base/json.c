#include "base/json.h"

#include <glib.h>
#include <math.h>

/* Three thousand years: past any use, and short of any overflow. */
#define SECONDS_MAX 1e11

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

int64_t field_ms(const json_t *object, const char *name, int64_t fallback_ms)
{
    const json_t *field = json_object_get(object, name);
    double seconds = json_number_value(field);
    return json_is_number(field) ? (int64_t)(CLAMP(seconds, 0, SECONDS_MAX) * 1000) : fallback_ms;
}

json_t *fields_picked(const json_t *object, const char *const *names)
{
    json_t *picked = json_object();
    for (; *names; names++)
        if (json_object_get(object, *names))
            json_object_set_nocheck(picked, *names, json_object_get(object, *names));
    return picked;
}

json_t *amount_from_milli(json_int_t milli)
{
    return milli % 1000 ? json_real((double)milli / 1000) : json_integer(milli / 1000);
}

int64_t amount_to_milli(const json_t *number)
{
    return llround(json_number_value(number) * 1000);
}
