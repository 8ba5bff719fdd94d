/* Readers for a member of a JSON object. One that is absent, or of another type, reads as NULL, 0
 * or false; so does any member of NULL. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

const char *field_text(const json_t *object, const char *name);
json_int_t field_integer(const json_t *object, const char *name);
double field_number(const json_t *object, const char *name);
bool field_flag(const json_t *object, const char *name);

/* A member in seconds, which may be fractional, as milliseconds; or else the fallback. */
int64_t field_ms(const json_t *object, const char *name, int64_t fallback_ms);

/* A new object with those of the members that are named. The list ends with NULL. */
json_t *fields_picked(const json_t *object, const char *const *names);

/* An amount in thousandths as JSON, an integer where it is whole, and back. */
json_t *amount_from_milli(json_int_t milli);
int64_t amount_to_milli(const json_t *number);
