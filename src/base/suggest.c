#include "base/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { WORD_MAX_BYTES = 64, PART_MIN_BYTES = 3 };

/* Letters inserted, removed, replaced or swapped with a neighbour to turn a into b. */
static size_t edits(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    size_t cost[WORD_MAX_BYTES + 1][WORD_MAX_BYTES + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replace = cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
            size_t least = MIN(replace, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
            cost[i][j] = swapped ? MIN(least, cost[i - 2][j - 2] + 1) : least;
        }
    }
    return cost[a_length][b_length];
}

static bool contains(const char *whole, const char *part)
{
    return strlen(part) >= PART_MIN_BYTES && strstr(whole, part);
}

/* SIZE_MAX when too far. A part of a word, as "ttl" is of "lease-ttl", is near however short. */
static size_t distance(const char *typed, const char *word)
{
    if (strlen(typed) > WORD_MAX_BYTES || strlen(word) > WORD_MAX_BYTES)
        return SIZE_MAX;
    size_t count = edits(typed, word);
    bool near = count <= MAX(1, strlen(word) / 3) || contains(word, typed) || contains(typed, word);
    return near ? count : SIZE_MAX;
}

const char *suggest_row(const char *typed, const void *table, size_t row_size)
{
    g_autofree char *lower = g_ascii_strdown(typed, -1);
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    for (const char *row = table, *word; (word = *(const char *const *)row); row += row_size) {
        size_t count = distance(lower, word);
        if (count < least) {
            least = count;
            nearest = word;
        }
    }
    return nearest;
}

const char *suggest(const char *typed, const char *const *words)
{
    return SUGGEST_ROW(typed, words);
}
