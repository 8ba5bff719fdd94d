#include "store/batch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void add(struct batch_text *batch, const char *json)
{
    json_auto_t *fields = json_loads(json, 0, NULL);
    struct item_text item = item_text_write(fields);
    batch_text_add(batch, &item);
    item_text_clear(&item);
}

static void arrays_line_up_with_the_items(void **state)
{
    (void)state;
    struct batch_text batch = { 0 };
    add(&batch, "{\"key\": \"a\", \"agent_id\": \"a\", \"cpu\": 0.1}");
    add(&batch, "{\"key\": \"s\", \"id\": \"s\", \"project\": \"p\"}");
    batch_text_close(&batch);

    assert_string_equal(batch.parameters[BATCH_ITEMS]->str,
                        "[{\"key\":\"a\",\"agent_id\":\"a\",\"cpu\":0.1},"
                        "{\"key\":\"s\",\"id\":\"s\",\"project\":\"p\"}]");
    assert_string_equal(batch.parameters[BATCH_KEYS]->str, "{\"a\",\"s\"}");
    assert_string_equal(batch.parameters[BATCH_HOSTS]->str, "{\"a\",NULL}");
    assert_string_equal(batch.parameters[BATCH_IDS]->str, "{NULL,\"s\"}");
    assert_string_equal(batch.parameters[BATCH_PROJECTS]->str, "{NULL,\"p\"}");
    batch_text_clear(&batch);
}

static void a_name_stays_one_element_whatever_it_holds(void **state)
{
    (void)state;
    struct batch_text batch = { 0 };
    add(&batch, "{\"key\": \"\", \"agent_id\": \"NULL\", \"id\": \"a\\\",\\\\}\"}");
    batch_text_close(&batch);

    assert_string_equal(batch.parameters[BATCH_KEYS]->str, "{\"\"}");
    assert_string_equal(batch.parameters[BATCH_HOSTS]->str, "{\"NULL\"}");
    assert_string_equal(batch.parameters[BATCH_IDS]->str, "{\"a\\\",\\\\}\"}");
    batch_text_clear(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_line_up_with_the_items),
        cmocka_unit_test(a_name_stays_one_element_whatever_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
