#include "store/refusal.h"

#include <stddef.h>
#include <string.h>

#define AS_WORD(name, word) [REFUSAL_##name] = #word,

static const char *const words[REFUSAL_COUNT] = { [REFUSAL_UNHEARD_OF] = "unheard_of",
                                                  EACH_REFUSAL(AS_WORD) };

enum refusal refusal_from_word(const char *word)
{
    if (!word)
        return REFUSAL_NONE;
    enum refusal refusal = REFUSAL_NONE + 1;
    while (refusal < REFUSAL_UNHEARD_OF && strcmp(words[refusal], word) != 0)
        refusal++;
    return refusal;
}

const char *refusal_word(enum refusal refusal)
{
    return words[refusal];
}
