#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"

static struct values {
    char *database;
    char **labels;
    bool stream;
    int64_t slots, ttl_ms;
    double cpu;
    int placement;
} values;

static const char *const placements[] = { "spread", "pack", NULL };

#define FIELD(name) offsetof(struct values, name)
static const struct setting settings[] = {
    { "database", SETTING_TEXT, FIELD(database), "URI", NULL, "Where" },
    { "label", SETTING_LIST, FIELD(labels), "K=V", NULL, "A label" },
    { "stream-memory", SETTING_SWITCH, FIELD(stream), NULL, NULL, "Streams" },
    { "slots", SETTING_INTEGER, FIELD(slots), "N", "16", "Slots", 1, 100 },
    { "lease-ttl", SETTING_DURATION, FIELD(ttl_ms), "DURATION", "60s", "TTL", 1000, 3600000 },
    { "cpu", SETTING_NUMBER, FIELD(cpu), "N", NULL, "Cores" },
    { "placement", SETTING_CHOICE, FIELD(placement), NULL, "spread", "How", .choices = placements },
    { NULL },
};
static const struct program program = { "demo", "Shows settings.", settings };

static char *config_path, *error;

static int start_clean(void **state G_GNUC_UNUSED)
{
    clearenv();
    values = (struct values){ 0 };
    close(g_file_open_tmp(NULL, &config_path, NULL));
    return setenv("TENURE_CONFIG", config_path, 1);
}

static int clean_up(void **state G_GNUC_UNUSED)
{
    unlink(config_path);
    g_free(config_path);
    g_clear_pointer(&error, g_free);
    settings_free(&program, &values);
    return 0;
}

static bool load(const char *file, const char *arguments)
{
    g_autofree char *line = g_strconcat("demo ", arguments, NULL);
    g_auto(GStrv) argv = NULL;
    int argc;
    assert_true(g_shell_parse_argv(line, &argc, &argv, NULL));
    assert_true(g_file_set_contents(config_path, file, -1, NULL));
    g_clear_pointer(&error, g_free);
    return settings_read(&program, argc, argv, &values, &error);
}

static void expect_refusal(const char *file, const char *arguments, const char *words)
{
    assert_false(load(file, arguments));
    if (!strstr(error, words) || strstr(error, "secret"))
        fail_msg("expected \"%s\", got \"%s\"", words, error);
}

static void flag_beats_variable_beats_file_beats_default(void **state G_GNUC_UNUSED)
{
    assert_true(load("", ""));
    assert_int_equal(values.slots, 16);
    assert_true(load("slots = 1", ""));
    assert_int_equal(values.slots, 1);
    setenv("TENURE_SLOTS", "2", 1);
    assert_true(load("slots = 1", ""));
    assert_int_equal(values.slots, 2);
    assert_true(load("slots = 1", "--slots 3"));
    assert_int_equal(values.slots, 3);
}

static void every_type_reaches_its_field(void **state G_GNUC_UNUSED)
{
    assert_true(load("", "--database='host=a user=b' --stream-memory --lease_ttl 1.5m --cpu=0.5 "
                         "--placement PACK --slots 2.0"));
    assert_string_equal(values.database, "host=a user=b");
    assert_true(values.stream);
    assert_int_equal(values.ttl_ms, 90000);
    assert_true(values.cpu == 0.5);
    assert_int_equal(values.placement, 1);
    assert_int_equal(values.slots, 2);
    assert_true(load("stream-memory = Yes", "--stream-memory=off"));
    assert_false(values.stream);
}

static void a_stronger_list_replaces_a_weaker(void **state G_GNUC_UNUSED)
{
    assert_true(load("label = a=1\nlabel = b=2", ""));
    assert_true(g_strv_equal((void *)values.labels, (const char *[]){ "a=1", "b=2", NULL }));
    setenv("TENURE_LABEL", "c=3, d=4", 1);
    assert_true(load("label = a=1", ""));
    assert_true(g_strv_equal((void *)values.labels, (const char *[]){ "c=3", "d=4", NULL }));
}

static void unknown_and_empty_variables_are_ignored(void **state G_GNUC_UNUSED)
{
    setenv("TENURE_URL", "http://127.0.0.1:1", 1);
    setenv("TENURE_SLOTS", "", 1);
    assert_true(load("database =", ""));
    assert_int_equal(values.slots, 16);
    assert_null(values.database);
}

static void slips_are_refused_with_their_place_and_a_suggestion(void **state G_GNUC_UNUSED)
{
    expect_refusal("#\nlease-tll = 5s", "", ":2: unknown key lease-tll; did you mean lease-ttl?");
    expect_refusal("\n\nlease-ttl = 60", "", ":3: lease-ttl needs a unit");
    expect_refusal("slots = 1\nslots = 2", "", ":2: slots has another value on line 1");
    expect_refusal("", "--lease-ttl 60", "did you mean 60s?");
    expect_refusal("", "--lease-ttl 2h", "--lease-ttl must be at most 1h, not 2h");
    expect_refusal("", "--slots -1", "--slots must be at least 1");
    expect_refusal("", "--slots 1.5", "whole number");
    expect_refusal("", "--cpu nan", "must be a number");
    expect_refusal("", "--placement pakc", "did you mean pack?");
    expect_refusal("", "--database --stream-memory", "--database needs a value");
    expect_refusal("", "-slots 1", "did you mean --slots?");
    expect_refusal("", "--confg x", "did you mean --config?");
    expect_refusal("", "--config /nonexistent", "/nonexistent: No such file");
    setenv("TENURE_LEASE_TTL", "soon", 1);
    expect_refusal("", "", "TENURE_LEASE_TTL must be a duration");
}

static void errors_never_quote_a_password(void **state G_GNUC_UNUSED)
{
    expect_refusal("", "--databse=postgres://u:secret@h/d", "did you mean --database?");
    expect_refusal("", "--database host=h password=secret", "argument 3 is not a flag");
    expect_refusal("databse = password=secret", "", "did you mean database?");
    expect_refusal("database postgres://u:secret@h/d", "", ":1: unknown key");
    expect_refusal("database = secret\ndatabase = secret2", "", "another value");
}

static void help_shows_each_row(void **state G_GNUC_UNUSED)
{
    g_autofree char *help = settings_help(&program);
    assert_non_null(strstr(help, "  --lease-ttl DURATION        TTL (default: 60s)\n"));
    assert_non_null(strstr(help, "  --placement spread|pack "));
    assert_non_null(strstr(help, "  --config FILE "));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_clean, clean_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(flag_beats_variable_beats_file_beats_default),
        TEST(every_type_reaches_its_field),
        TEST(a_stronger_list_replaces_a_weaker),
        TEST(unknown_and_empty_variables_are_ignored),
        TEST(slips_are_refused_with_their_place_and_a_suggestion),
        TEST(errors_never_quote_a_password),
        TEST(help_shows_each_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
