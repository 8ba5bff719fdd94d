/* The user's own terminal, while it stands in for one in a sandbox. It is raw then, so that every
 * key goes to the program, and only the detach keys are looked at here. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Makes standard input raw, if it is a terminal. It is put back by terminal_restore, by any signal
 * that ends this program and can be caught, and for as long as SIGTSTP stops it. */
bool terminal_make_raw(void);
void terminal_restore(void);

/* A new object with `rows` and `cols`, which is empty if there is no terminal to measure. */
json_t *terminal_size(void);

enum { DETACH_KEYS_MAX = 8 };

struct detach_keys {
    char keys[DETACH_KEYS_MAX];
    size_t count; /* 0 for none */
    size_t held;  /* how many of them have just been typed */
};

/* From "ctrl-p,ctrl-q" or "none". False if it is neither. */
bool detach_keys_parse(const char *text, struct detach_keys *keys);

/* Appends what was typed to `passed`, but holds back what may be the start of the keys. True once
 * they have all come. */
bool detach_keys_filter(struct detach_keys *keys, const char *typed, size_t size, GString *passed);
