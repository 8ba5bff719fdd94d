/* How the agent's parts say why they failed. A function that can fail takes a GError, and its
 * caller decides whether the message ends the agent or becomes a sandbox's detail. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets a GError from a format, and gives false. */
G_GNUC_PRINTF(2, 3)
static inline bool agent_fail(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error,
                      g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED, format, arguments));
    va_end(arguments);
    return false;
}
