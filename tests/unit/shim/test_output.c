#include "shim/output.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum { PIPE_BYTES = 60000, PATIENCE_MS = 30000 };

static struct output output;
static int writers[OUTPUT_STREAMS];

static int open_all(void **state)
{
    (void)state;
    assert_true(output_open(&output, memfd_create("both", 0), memfd_create("stdout", 0),
                            memfd_create("stderr", 0)));
    for (int stream = 0; stream < OUTPUT_STREAMS; stream++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        assert_true(output_follow(&output, stream, ends[0]));
        writers[stream] = ends[1];
    }
    return 0;
}

static bool is_ready(int wait_ms)
{
    return poll(&(struct pollfd){ output.ready, POLLIN }, 1, wait_ms) > 0;
}

static void assert_log_ends_with(const struct ring *ring, const GString *expected)
{
    g_autofree char *got = g_malloc(expected->len);
    assert_int_equal(ring_read(ring->fd, got, expected->len), expected->len);
    assert_memory_equal(got, expected->str, expected->len);
}

static void the_stream_that_was_written_to_first_comes_first_and_whole(void **state)
{
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    for (int round = 0; round < 100; round++) {
        g_autoptr(GString) both = g_string_new(NULL);
        int first = g_rand_boolean(random);
        for (int turn = 0; turn < OUTPUT_STREAMS; turn++) {
            int size = g_rand_int_range(random, 1, PIPE_BYTES);
            g_autofree char *text = g_strnfill(size, "oe"[first ^ turn]);
            assert_int_equal(write(writers[first ^ turn], text, size), size);
            g_string_append(both, text);
        }
        output_copy(&output);
        assert_log_ends_with(&output.both, both);
        assert_false(is_ready(0));
    }
    assert_int_equal(output.both.written, output.halves[0].written + output.halves[1].written);
}

static void *write_and_close(void *text)
{
    GString *all = text;
    bool written = write(writers[OUTPUT_STDERR], all->str, all->len) == (ssize_t)all->len;
    close(writers[OUTPUT_STDERR]);
    return written ? text : NULL;
}

static void a_write_larger_than_its_pipe_gets_through_and_then_all_is_quiet(void **state)
{
    (void)state;
    g_autoptr(GString) all = g_string_new(NULL);
    for (int line = 0; all->len < RING_KEPT_BYTES - 10; line++)
        g_string_append_printf(all, "%d\n", line);

    GThread *writer = g_thread_new("writer", write_and_close, all);
    while (output.both.written < all->len) {
        assert_true(is_ready(PATIENCE_MS));
        output_copy(&output);
    }
    assert_non_null(g_thread_join(writer));
    assert_log_ends_with(&output.halves[OUTPUT_STDERR], all);
    assert_int_equal(output.halves[OUTPUT_STDOUT].written, 0);
    output_copy(&output);
    assert_false(is_ready(0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_stream_that_was_written_to_first_comes_first_and_whole,
                               open_all),
        cmocka_unit_test_setup(a_write_larger_than_its_pipe_gets_through_and_then_all_is_quiet,
                               open_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
