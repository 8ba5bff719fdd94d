#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/departure.h"

enum { SIGNAL_MS = 1000000, GRACE_MS = 30000 };

/* Its last probe is at the signal. */
static void probe_every(struct departure *departure, uint32_t address, int64_t interval_ms)
{
    for (int64_t back = 5; back >= 0; back--)
        departure_note_probe(departure, address, SIGNAL_MS - back * interval_ms);
}

/* How long after the signal it reaches that stage, if nothing else happens. */
static int64_t time_to(struct departure departure, enum departure_stage stage, bool is_sending)
{
    departure_begin(&departure, GRACE_MS, SIGNAL_MS);
    for (int64_t spent_ms = 0;; spent_ms++) {
        departure_step(&departure, is_sending, SIGNAL_MS + spent_ms);
        if (departure.stage >= stage)
            return spent_ms;
    }
}

static void idle_controller_goes_at_once_though_it_is_probed(void **state)
{
    (void)state;
    struct departure departure = { .called_at_ms = SIGNAL_MS - DEPARTURE_IDLE_MS };
    probe_every(&departure, 1, 2000);
    assert_int_equal(time_to(departure, DEPARTURE_OVER, false), 0);
}

static void one_probe_is_no_balancer(void **state)
{
    (void)state;
    struct departure departure = { .called_at_ms = SIGNAL_MS };
    departure_note_probe(&departure, 1, SIGNAL_MS - DEPARTURE_IDLE_MS);
    departure_note_probe(&departure, 1, SIGNAL_MS);
    departure_note_probe(&departure, 2, SIGNAL_MS - 5000);
    assert_int_equal(time_to(departure, DEPARTURE_OVER, false), DEPARTURE_QUIET_MS);
}

static void slowest_balancer_gets_its_checks(void **state)
{
    (void)state;
    struct departure departure = { .called_at_ms = SIGNAL_MS - 20000 };
    for (uint32_t address = 1; address < 3 * DEPARTURE_PROBERS; address++)
        departure_note_probe(&departure, address, address);
    probe_every(&departure, 100, 2000);
    probe_every(&departure, 101, 100);
    departure_note_probe(&departure, 100, SIGNAL_MS);
    assert_int_equal(time_to(departure, DEPARTURE_OVER, false), 8000);

    probe_every(&departure, 102, 10000);
    assert_int_equal(time_to(departure, DEPARTURE_OVER, false), GRACE_MS / 2);
}

static void work_has_the_whole_grace_and_new_calls_the_first_half(void **state)
{
    (void)state;
    struct departure busy = { .calls = 1 };
    assert_int_equal(time_to(busy, DEPARTURE_REFUSING, false), GRACE_MS / 2);
    assert_int_equal(time_to(busy, DEPARTURE_OVER, false), GRACE_MS);
    assert_int_equal(time_to((struct departure){ 0 }, DEPARTURE_OVER, true), GRACE_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_controller_goes_at_once_though_it_is_probed),
        cmocka_unit_test(one_probe_is_no_balancer),
        cmocka_unit_test(slowest_balancer_gets_its_checks),
        cmocka_unit_test(work_has_the_whole_grace_and_new_calls_the_first_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
