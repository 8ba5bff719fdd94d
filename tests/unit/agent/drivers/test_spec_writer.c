/* What a create becomes for its workload, read back from the spec. Nothing is run. */
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "agent/drivers/spec_writer.h"

/* The spec's entries, a line each, and then the env file if one was written. NULL if refused. */
static char *spec_for(struct sandbox_template template, const char *fields)
{
    g_autofree char *workdir = g_dir_make_tmp("tenure-spec-XXXXXX", NULL);
    g_autofree char *env_file = g_build_filename(workdir, ".tenure-env", NULL);
    g_autoptr(GPtrArray) nothing = g_ptr_array_new();
    g_autoptr(GPtrArray) env = g_ptr_array_new();
    g_ptr_array_add(env, "COLOUR=template");
    g_ptr_array_add(env, "SHAPE=template");
    template.env = env;
    json_auto_t *sandbox =
        json_pack("{ss si sf si}", "id", "web", "fencing_token", 7, "cpu", 0.5, "memory_mb", 64);
    assert_int_equal(json_object_update_new(sandbox, json_loads(fields, 0, NULL)), 0);

    struct agent_options options = { .templates = "/templates" };
    struct driver driver = { &options, .hidden = nothing };
    struct spec_inputs inputs = { &driver, &template, sandbox, "web@7", workdir };
    g_autoptr(GString) spec = spec_prepare(&inputs, NULL);
    g_autofree char *exports = NULL;
    g_file_get_contents(env_file, &exports, NULL, NULL);
    g_unlink(env_file);
    g_rmdir(workdir);
    if (!spec)
        return NULL;
    for (size_t i = 0; i < spec->len; i++)
        if (!spec->str[i])
            spec->str[i] = '\n';
    return g_strconcat(spec->str, exports, NULL);
}

static const struct sandbox_template plain = { 0 };
static const struct sandbox_template with_hooks = { .start = "boot", .exec = "enter" };

static void a_request_overrides_its_template_but_not_its_identity(void **state G_GNUC_UNUSED)
{
    g_autofree char *spec =
        spec_for(plain, "{\"env\": {\"COLOUR\": \"request\", \"TENURE_FENCING_TOKEN\": \"99\"}}");
    assert_non_null(strstr(spec, "env=COLOUR=request\nenv=SHAPE=template\n"));
    assert_non_null(strstr(spec, "env=TENURE_FENCING_TOKEN=7\n"));
    assert_non_null(strstr(spec, "env=TENURE_CPU=0.5\nenv=TENURE_MEMORY_MB=64\n"));
    assert_null(strstr(spec, "TOKEN=99"));
}

static void the_main_process_is_the_requests_or_else_the_templates(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        { "{}", "\narg=/bin/sh\narg=-c\narg=--\narg=serve\n" },
        { "{\"command\": \"a | b\"}", "\narg=/bin/sh\narg=-c\narg=--\narg=a | b\n" },
        { "{\"command\": [\"echo\", \"$HOME\"]}", "\narg=echo\narg=$HOME\n" },
    };
    json_auto_t *serve = json_string("serve");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *spec =
            spec_for((struct sandbox_template){ .command = serve }, cases[i][0]);
        assert_string_equal(strstr(spec, "\narg="), cases[i][1]);
    }
    g_autofree char *idle = spec_for(plain, "{}");
    assert_null(strstr(idle, "\narg="));
}

static void a_requests_variables_stay_out_of_the_hooks_environment(void **state G_GNUC_UNUSED)
{
    g_autofree char *spec = spec_for(with_hooks, "{\"env\": {\"LD_PRELOAD\": \"a b\"}}");
    assert_null(strstr(spec, "env=LD_PRELOAD"));
    assert_true(g_str_has_suffix(spec, "\nexport LD_PRELOAD='a b'\n"));
}

static void a_variable_that_a_shell_cannot_name_is_refused_for_hooks(void **state G_GNUC_UNUSED)
{
    assert_null(spec_for(with_hooks, "{\"env\": {\"A;B\": \"\"}}"));
    assert_null(spec_for(with_hooks, "{\"env\": {\"1A\": \"\"}}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_overrides_its_template_but_not_its_identity),
        cmocka_unit_test(the_main_process_is_the_requests_or_else_the_templates),
        cmocka_unit_test(a_requests_variables_stay_out_of_the_hooks_environment),
        cmocka_unit_test(a_variable_that_a_shell_cannot_name_is_refused_for_hooks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
