#include "http/connection.h"
#include "http/limits.h"
#include "http/pool.h"
#include "http/record.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void urgency_lapses_until_ordinary_events_have_had_a_turn(void **state)
{
    (void)state;
    struct event_base *base = event_base_new();
    struct pool *pool = pool_new(base, 1000, (struct arrivals){ 0 });
    assert_true(connections_take_turns(pool));

    pool->probed_at_ms -= HTTP_OVERTAKEN_MS;
    assert_false(connections_take_turns(pool));

    event_base_loop(base, EVLOOP_NONBLOCK);
    assert_true(connections_take_turns(pool));
    pool_free(pool);
    event_base_free(base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(urgency_lapses_until_ordinary_events_have_had_a_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
