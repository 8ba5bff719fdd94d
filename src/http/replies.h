/* The words of a reply's first line, and the errors that the server gives before any handler has
 * seen the request. */
#pragma once

#include <glib.h>

/* "" for a status that we never give. */
const char *reply_phrase(int status);

/* A whole reply, in JSON, that says the connection will close. */
GString *reply_refusal(int status);
