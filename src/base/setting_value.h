/* One setting's value: from the text that was typed to the field that it fills. */
#pragma once

#include "base/settings.h"

/* Sets the field in values, or adds to it if it is a list. Gives NULL, or else what is wrong,
 * worded to follow the setting's name, for the caller to g_free. Text and lists, which may hold
 * secrets, are never wrong. */
char *setting_assign(const struct setting *setting, const char *text, void *values);

/* Frees the field and leaves it NULL, if it is text or a list. */
void setting_clear(const struct setting *setting, void *values);
