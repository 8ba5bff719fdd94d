#include "shim/ring.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

static void a_log_that_is_missing_or_unwritten_is_empty(void **state)
{
    (void)state;
    char bytes[8];
    int fd = memfd_create("log", 0);
    assert_int_equal(ring_read(fd, bytes, sizeof bytes), 0);
    assert_int_equal(ring_read(-1, bytes, sizeof bytes), 0);
    close(fd);
}

static void the_newest_bytes_are_kept_in_bounded_room(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    g_autoptr(GString) all = g_string_new(NULL);
    g_autofree char *got = g_malloc(2 * RING_KEPT_BYTES);
    struct ring ring = { memfd_create("log", 0) };

    while (all->len < 3 * RING_KEPT_BYTES) {
        size_t size = g_rand_int_range(random, 0, RING_WRITE_MAX_BYTES + 1);
        for (size_t i = 0; i < size; i++)
            g_string_append_c(all, (char)g_rand_int(random));
        ring_write(&ring, all->str + all->len - size, size);

        size_t asked = g_rand_int_range(random, 0, 2 * RING_KEPT_BYTES);
        size_t expected = MIN(asked, MIN(all->len, RING_KEPT_BYTES));
        assert_int_equal(ring_read(ring.fd, got, asked), expected);
        assert_memory_equal(got, all->str + all->len - expected, expected);
    }
    assert_in_range(lseek(ring.fd, 0, SEEK_END), 0, RING_KEPT_BYTES + 2 * RING_WRITE_MAX_BYTES);
    close(ring.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_that_is_missing_or_unwritten_is_empty),
        cmocka_unit_test(the_newest_bytes_are_kept_in_bounded_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
