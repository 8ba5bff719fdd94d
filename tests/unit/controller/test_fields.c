#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <glib.h>
#include <string.h>

#include "controller/api/route_fields.h"

/* The checked fields as JSON, or the error. */
static char *check(const struct field *fields, const char *text, bool is_query)
{
    json_auto_t *given = json_loads(text, 0, NULL), *checked = json_object();
    char *error = fields_check(fields, given, is_query, checked, NULL);
    return error ? error : json_dumps(checked, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

static void expect(const struct field *fields, const char *text, bool is_query, const char *start)
{
    g_autofree char *result = check(fields, text, is_query);
    if (!g_str_has_prefix(result, start))
        fail_msg("%s gave %s", text, result);
}

static void values_take_one_canonical_form(void **state)
{
    (void)state;
    expect(sandbox_fields,
           "{\"cpu\": 2.0, \"memory_mb\": 1e3, \"region\": null, \"labels\": {\"a\": null},"
           " \"resources\": {\"gpu\": 0, \"tpu\": 0.30000000000000004}}",
           false,
           "{\"cpu\":2,\"memory_mb\":1000,\"resources\":{\"tpu\":0.3},\"on_host_loss\":\"keep\"}");
}

static void client_amount_is_exact_and_a_hosts_is_rounded(void **state)
{
    (void)state;
    expect(sandbox_fields, "{\"cpu\": 0.0015}", false, "cpu must be a number from 0.001");
    expect(heartbeat_fields, "{\"cpu_total\": 0.33333, \"memory_mb_total\": 1}", false,
           "{\"holder\":\"\",\"cpu_total\":0.333,");
}

static void query_text_is_read_by_its_fields_type(void **state)
{
    (void)state;
    expect(host_filters, "{\"stale\": \"\", \"labels\": \"a=b=c,d=\", \"after\": \"\"}", true,
           "{\"stale\":true,\"labels\":{\"a\":\"b=c\",\"d\":\"\"},\"limit\":100}");
    expect(work_fields, "{\"wait\": \"25\"}", true, "wait must be a duration with a unit");
}

static void error_names_the_field_and_suggests_a_near_one(void **state)
{
    (void)state;
    expect(sandbox_fields, "{\"memory\": 1}", false, "unknown field \"memory\"");
    expect(sandbox_fields, "{\"templte\": 1}", false, "unknown field \"templte\"; did you mean");
    expect(exec_fields, "{\"command\": \"ls\"}", false,
           "unknown field \"command\"; this request takes cmd, ");
    expect(no_fields, "{\"a\": 1}", false, "unknown field \"a\"; this request takes none");
    expect(inventory_fields, "{\"lease_gen\": 1, \"sandboxes\": [{\"id\": \"a\"}, {}]}", false,
           "sandboxes[1].id is required");
}

static void holder_is_passed_on_only_as_a_hash(void **state)
{
    (void)state;
    g_autofree char *one = check(lease_fields, "{\"holder\": \"secret\"}", false);
    g_autofree char *other = check(lease_fields, "{\"holder\": \"secret2\"}", false);
    assert_null(strstr(one, "secret"));
    assert_string_not_equal(one, other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_take_one_canonical_form),
        cmocka_unit_test(client_amount_is_exact_and_a_hosts_is_rounded),
        cmocka_unit_test(query_text_is_read_by_its_fields_type),
        cmocka_unit_test(error_names_the_field_and_suggests_a_near_one),
        cmocka_unit_test(holder_is_passed_on_only_as_a_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
