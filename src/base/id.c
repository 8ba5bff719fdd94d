#include "base/id.h"

#include <glib.h>
#include <string.h>

bool is_id(const char *text)
{
    if (!text)
        return false;
    size_t length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-");
    return g_ascii_isalnum(*text) && !text[length] && length <= ID_MAX_BYTES;
}
