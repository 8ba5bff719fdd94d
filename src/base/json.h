/* Readers for a member of a JSON object. One that is absent, or of another type, reads as NULL, 0
 * or false; so does any member of NULL. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

const char *field_text(const json_t *object, const char *name);
json_int_t field_integer(const json_t *object, const char *name);
double field_number(const json_t *object, const char *name);
bool field_flag(const json_t *object, const char *name);
