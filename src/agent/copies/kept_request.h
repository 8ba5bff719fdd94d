/* The file `request` in a copy's directory: its sandbox as the controller sent it, with its present
 * lifetime. Nothing that runs the copy needs it. It is for a database that has been restored from
 * before the sandbox was made, so losing it is never an error. */
#pragma once

#include <jansson.h>

/* Variables may be secret, so only the shim keeps them. If there are any, `env` is `true` here. */
void kept_request_write(const char *directory, const json_t *sandbox);

/* Brings the lifetime up to date from a row of the work list. For a copy that an earlier release
 * started, that is all that the file will have. */
void kept_request_note_lifetime(const char *directory, const json_t *sandbox);

/* An empty object if the file is absent or damaged. */
json_t *kept_request_read(const char *directory);

void kept_request_remove(const char *directory);
