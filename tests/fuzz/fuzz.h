/* Each fuzz_NAME.c feeds one parser, and checks what its header promises of the result. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, in a block of just that size so that an overrun shows. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    g_autofree char *padded = g_strndup((const char *)data, size);

    return g_strdup(padded ? padded : "");
}

/* Gives all that a parser found in the input, when fed that many bytes at a time. */
typedef GString *read_in_pieces_fn(const uint8_t *data, size_t size, size_t piece_size);

static inline void fuzz_whole_and_cut(read_in_pieces_fn *parse, const uint8_t *data, size_t size)
{
    g_autoptr(GString) whole = parse(data, size, size);
    g_autoptr(GString) cut = parse(data, size, 1 + size % 7);

    g_assert(g_string_equal(whole, cut));
}

/* The path of a file in memory that holds the input until the next call. */
static inline const char *fuzz_file(const uint8_t *data, size_t size)
{
    static int file;
    static char *path;

    if (!path) {
        file = memfd_create("input", MFD_CLOEXEC);
        path = g_strdup_printf("/proc/self/fd/%d", file);
    }
    g_assert(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);
    return path;
}
