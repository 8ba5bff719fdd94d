#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>
#include <string.h>

#include "base/files.h"
#include "store/operations.h"

extern const struct built_in_file statement_files[], migration_files[];

static void every_statement_belongs_to_an_operation(void **state)
{
    (void)state;
    g_autoptr(GString) used = g_string_new(" begin wait_leases wait_agents wait_sandboxes ");
    for (int i = OP_NONE + 1; i < OPERATION_COUNT; i++)
        g_string_append_printf(used, "%s ", operations[i].statements);
    for (const struct built_in_file *file = statement_files; file->name; file++) {
        g_autofree char *word =
            g_strdup_printf(" %.*s ", (int)strcspn(file->name, "."), file->name);
        if (!strstr(used->str, word))
            fail_msg("%s is never run", file->name);
    }
}

/* They are found by name alone, whatever their folder. */
static void no_two_statements_have_one_name(void **state)
{
    (void)state;
    for (const struct built_in_file *file = statement_files; file->name; file++)
        assert_ptr_equal(built_in_find(statement_files, file->name), file);
}

static void statement_that_reads_locked_items_follows_a_lock(void **state)
{
    (void)state;
    static const char *const locks[] = { "lock_leases", "lock_agents", "lock_all", NULL };
    for (int i = OP_NONE + 1; i < OPERATION_COUNT; i++) {
        if (i == OP_ENQUEUE) { /* it names no host, and no row that exists */
            assert_true(g_str_has_prefix(operations[i].statements, "lock_quotas "));
            continue;
        }
        g_auto(GStrv) names = g_strsplit(operations[i].statements, " ", 0);
        for (char **name = names; *name && !g_strv_contains(locks, *name); name++) {
            g_autofree char *file_name = g_strconcat(*name, ".sql", NULL);
            assert_null(strstr(built_in_find(statement_files, file_name)->text, "locked($1)"));
        }
    }
}

/* The first makes the tables of the first release, whose schema is version 10. */
static void migrations_are_numbered_without_gaps(void **state)
{
    (void)state;
    assert_non_null(migration_files[0].name);
    for (int i = 0; migration_files[i].name; i++)
        assert_int_equal(g_ascii_strtoll(migration_files[i].name, NULL, 10), i + 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_statement_belongs_to_an_operation),
        cmocka_unit_test(no_two_statements_have_one_name),
        cmocka_unit_test(statement_that_reads_locked_items_follows_a_lock),
        cmocka_unit_test(migrations_are_numbered_without_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
