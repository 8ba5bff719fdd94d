#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "base/config_file.h"

static char *note_value(const struct config_entry *entry, void *notes)
{
    g_string_append_printf(notes, "%d %s<%s>", entry->line, entry->key, entry->value);
    return NULL;
}

static char *note_verbatim(const struct config_entry *entry, void *notes)
{
    g_string_append(notes, entry->verbatim);
    return NULL;
}

/* What take noted, or else the error without its path. */
static void expect(config_entry_fn *take, const char *bytes, gssize size, const char *expected)
{
    g_autofree char *path = NULL;
    g_autofree char *error = NULL;
    g_autoptr(GString) notes = g_string_new(NULL);
    close(g_file_open_tmp(NULL, &path, NULL));
    assert_true(g_file_set_contents_full(path, bytes, size, 0, 0600, NULL));
    bool read = config_file_read(path, take, notes, &error);
    unlink(path);
    assert_string_equal(read ? notes->str : error + strlen(path), expected);
}

static void untidy_files_read_like_the_clean_one(void **state G_GNUC_UNUSED)
{
    static const char *const files[] = {
        "lease-ttl = 60s\nregion = eu west\n",
        "lease-ttl = 60s\r\nregion = eu west\r\n",
        "lease-ttl\u00A0=\u00A060s\nregion = eu west\u00A0",
        "lease-ttl = 60s\rregion = eu west",
        "\xEF\xBB\xBFlease-ttl=60s\nregion:eu west",
        "  Lease_TTL\t=\t60s  \n\tREGION = eu west\t\n\n\n",
        "lease-ttl = \"60s\"\nregion = 'eu west'\n[section]\n# caf\xE9\n  ; x = y",
        "lease-ttl = 60s # it's a minute\nregion = \"eu west\" ; \"Paris\"\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        expect(note_value, files[i], -1, "1 lease-ttl<60s>2 region<eu west>");
}

static void comment_marks_inside_a_value_stay(void **state G_GNUC_UNUSED)
{
    expect(note_value, "a = p#ss;word", -1, "1 a<p#ss;word>");
    expect(note_value, "a = \"x # y\" # z", -1, "1 a<x # y>");
    expect(note_value, "a = user=u password='x ;y' # z", -1, "1 a<user=u password='x ;y'>");
    expect(note_value, "a = bob's # ann's", -1, "1 a<bob's>");
    expect(note_value, "a = # nothing", -1, "1 a<>");
    expect(note_verbatim, "start = \"$X\" a ; b # c ", -1, "\"$X\" a ; b # c");
}

static void a_long_line_is_read_whole(void **state G_GNUC_UNUSED)
{
    g_autofree char *value = g_strnfill(100000, 'v');
    g_autofree char *line = g_strconcat("a = ", value, NULL);
    expect(note_verbatim, line, -1, value);
}

static void faults_name_their_line_without_quoting_it(void **state G_GNUC_UNUSED)
{
    expect(note_value, "\r\n\r\nsecret\r\n", -1, ":3: expected key = value, or a # comment");
    expect(note_value, "a = \"secret", -1, ":1: the value's opening quote is never closed");
    expect(note_value, "a = caf\xE9", -1, ":1: this line is not UTF-8; save the file as UTF-8");
    expect(note_value, "\xFF\xFEk\0=\0", 6, ": not UTF-8 text; save the file as UTF-8");
}

static void an_oversized_file_is_refused(void **state G_GNUC_UNUSED)
{
    g_autofree char *text = g_strnfill(CONFIG_FILE_MAX_BYTES + 1, '#');
    expect(note_value, text, CONFIG_FILE_MAX_BYTES, "");
    expect(note_value, text, -1, ": larger than the limit of 1 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_files_read_like_the_clean_one),
        cmocka_unit_test(comment_marks_inside_a_value_stay),
        cmocka_unit_test(a_long_line_is_read_whole),
        cmocka_unit_test(faults_name_their_line_without_quoting_it),
        cmocka_unit_test(an_oversized_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
