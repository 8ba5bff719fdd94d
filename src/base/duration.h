/* Durations as people write them: "250ms", "1.5s", "5m", "1h30m", "7d". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False for anything else, a bare number included. */
bool duration_parse(const char *text, int64_t *ms);

/* A short form, in one unit, that duration_parse reads back exactly. */
#define DURATION_TEXT(ms) duration_format((char[DURATION_SIZE]){ 0 }, (ms))

enum { DURATION_SIZE = 40 };
const char *duration_format(char buffer[DURATION_SIZE], int64_t ms);
