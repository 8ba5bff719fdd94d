/* How the agent's parts say why they failed. A function that can fail takes a GError, and its
 * caller decides whether the message ends the agent or becomes a sandbox's detail. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* The domain of an error that a sandbox's own request caused. Any other is the host's. */
#define REQUEST_ERROR g_quark_from_static_string("tenure-request")

/* At most that many bytes of the text, as valid UTF-8. */
static inline char *agent_excerpt(const char *text, size_t max_bytes)
{
    char *valid = g_utf8_make_valid(text, -1);
    const char *end;
    g_utf8_validate_len(valid, strnlen(valid, max_bytes), &end);
    valid[end - valid] = '\0';
    return valid;
}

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
