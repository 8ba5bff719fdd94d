/* How the agent's parts say why they failed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets a GError from a format, and gives false. */
bool agent_fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
