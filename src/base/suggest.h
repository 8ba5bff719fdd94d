/* "Did you mean": the known word that a mistyped one was probably meant to be. */
#pragma once

#include <stddef.h>

/* The nearest of words (NULL-terminated), or NULL if none is near. */
const char *suggest(const char *typed, const char *const *words);

/* The same for a table that ends with a NULL name and whose rows begin with their name. */
#define SUGGEST_ROW(typed, table) suggest_row((typed), (table), sizeof *(table))
const char *suggest_row(const char *typed, const void *table, size_t row_size);
