/* The messages and bodies that several of the helper's jobs give. */
#pragma once

#include "helper/helper.h"

/* Says that the job has begun, with these members, whose reference it takes. Exits if nobody is
 * listening any more, as does send_output. */
void say_started(json_t *members);
void send_output(const void *bytes, size_t size);

/* Sends a value as output. Takes the reference to it. */
void send_json(json_t *value);

json_t *last_done(void);

/* From errno. A missing path is not_found only where it was to be read. */
json_t *last_read_error(const char *path);
json_t *last_write_error(const char *path);

/* A string for bytes that may not be text. */
json_t *text_of(const char *bytes);
