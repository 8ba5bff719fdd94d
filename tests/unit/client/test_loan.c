/* Who uses which connection, when the leaser lends its own to the heartbeats. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#include <cmocka.h>

#include "client/loan.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

enum { DIALS_MAX = 100000 };

struct host {
    struct loan loan;
    void *held[LOAN_BORROWER + 1];
    int dials, open;
    char connections[DIALS_MAX];
};

static void begin(struct host *host, enum loan_side side)
{
    host->held[side] = loan_begin(&host->loan, side, host->held[side], 1);
    if (!host->held[side]) {
        host->held[side] = &host->connections[host->dials++];
        host->open++;
    }
}

static void end(struct host *host, enum loan_side side, bool answered)
{
    if (!answered) {
        host->held[side] = NULL;
        host->open--;
    }
    host->open -= loan_end(&host->loan, side, &host->held[side]) != NULL;
}

static void take_turns(struct host *host, int count)
{
    for (int i = 0; i < 2 * count; i++) {
        enum loan_side side = i % 2 ? LOAN_BORROWER : LOAN_LENDER;
        begin(host, side);
        end(host, side, true);
    }
}

static void overlap(struct host *host, enum loan_side first, enum loan_side second)
{
    begin(host, first);
    begin(host, second);
    end(host, second, true);
    end(host, first, true);
}

TEST(calls_that_take_turns_dial_once)
{
    struct host host = { 0 };
    take_turns(&host, 100);
    assert_int_equal(host.dials, 1);
}

TEST(the_overlap_of_the_first_calls_leaves_no_spare)
{
    struct host host = { 0 };
    overlap(&host, LOAN_BORROWER, LOAN_LENDER);
    assert_int_equal(host.open, 1);
}

TEST(overlaps_cost_one_dial_until_calm_returns)
{
    struct host host = { 0 };
    take_turns(&host, 1);
    for (int i = 0; i < 20; i++) {
        overlap(&host, LOAN_BORROWER, LOAN_LENDER);
        take_turns(&host, LOAN_CALM_CALLS - 1);
        overlap(&host, LOAN_LENDER, LOAN_BORROWER);
    }
    assert_int_equal(host.open, 2);
    take_turns(&host, LOAN_CALM_CALLS + 1);
    assert_int_equal(host.open, 1);
    assert_int_equal(host.dials, 2);
}

TEST(heartbeats_that_get_no_answer_cost_the_renewals_one_connection)
{
    struct host host = { 0 };
    take_turns(&host, 1);
    void *renewed_on = NULL;
    for (int i = 0; i < 20; i++) {
        begin(&host, LOAN_BORROWER);
        end(&host, LOAN_BORROWER, false);
        begin(&host, LOAN_LENDER);
        if (renewed_on)
            assert_ptr_equal(host.held[LOAN_LENDER], renewed_on);
        renewed_on = host.held[LOAN_LENDER];
        end(&host, LOAN_LENDER, true);
    }
}

TEST(a_renewal_whose_dial_fails_gets_its_connection_back)
{
    for (int beats = 0; beats < 3; beats++) {
        struct host host = { 0 };
        take_turns(&host, 1);
        begin(&host, LOAN_BORROWER);
        begin(&host, LOAN_LENDER);
        end(&host, LOAN_BORROWER, true);
        for (int i = 0; i < beats; i++) {
            begin(&host, LOAN_BORROWER);
            end(&host, LOAN_BORROWER, true);
        }
        end(&host, LOAN_LENDER, false);
        begin(&host, LOAN_LENDER);
        assert_ptr_equal(host.held[LOAN_LENDER], &host.connections[0]);
        assert_int_equal(host.dials, 2);
    }
}

TEST(renewals_that_get_no_answer_cost_the_heartbeats_one_connection)
{
    struct host host = { 0 };
    take_turns(&host, 1);
    void *beaten_on = NULL;
    for (int i = 0; i < 20; i++) {
        begin(&host, LOAN_BORROWER);
        if (i > 1)
            assert_ptr_equal(host.held[LOAN_BORROWER], beaten_on);
        beaten_on = host.held[LOAN_BORROWER];
        begin(&host, LOAN_LENDER);
        end(&host, LOAN_BORROWER, true);
        end(&host, LOAN_LENDER, false);
        begin(&host, LOAN_LENDER);
        end(&host, LOAN_LENDER, false);
    }
}

TEST(no_connection_is_ever_in_two_hands_or_lost)
{
    struct host host = { 0 };
    unsigned short seed[3] = { 1 };
    enum loan_side side = LOAN_LENDER;
    for (int i = 0; i < DIALS_MAX; i++) {
        if (erand48(seed) < (host.loan.calling[side] ? 0.05 : 0.5))
            side = side == LOAN_LENDER ? LOAN_BORROWER : LOAN_LENDER;
        if (host.loan.calling[side])
            end(&host, side, erand48(seed) < 0.95);
        else
            begin(&host, side);
        void *lender = host.held[LOAN_LENDER], *borrower = host.held[LOAN_BORROWER];
        assert_false(lender && host.loan.idle);
        assert_false(borrower && host.loan.returned);
        borrower = borrower ? borrower : host.loan.returned;
        assert_true(!borrower || (borrower != lender && borrower != host.loan.idle));
        assert_int_equal(host.open, (lender || host.loan.idle) + (borrower != NULL));
    }
}

/* Heartbeats that take 2.9 s and renewals that take 1.9 s, every 10 s. */
TEST(renewals_keep_their_spread_and_keep_clear_of_slow_heartbeats)
{
    enum { INTERVAL_MS = 10000, HEARTBEAT_MS = 2900, RENEWAL_MS = 1900 };
    unsigned short seed[3] = { 5 };
    int64_t least_ms = INT64_MAX, most_ms = 0;
    for (int host = 0; host < 200; host++) {
        struct loan loan = { 0 };
        int64_t first_beat_ms = 1 + nrand48(seed) % INTERVAL_MS;
        int64_t sent_ms = INTERVAL_MS + nrand48(seed) % INTERVAL_MS;
        assert_true(loan_place_renewal(&loan, sent_ms, INTERVAL_MS, 0.25) == 0.25);
        for (int renewal = 0; renewal < 20; renewal++) {
            int64_t granted_ms = sent_ms + RENEWAL_MS;
            loan_begin(&loan, LOAN_BORROWER, NULL,
                       granted_ms - (granted_ms - first_beat_ms) % INTERVAL_MS);
            double placed = loan_place_renewal(&loan, sent_ms, INTERVAL_MS, erand48(seed));
            int64_t gap_ms = (int64_t)((0.5 + placed) * INTERVAL_MS);
            sent_ms += gap_ms;
            assert_in_range((sent_ms - first_beat_ms) % INTERVAL_MS, HEARTBEAT_MS,
                            INTERVAL_MS - RENEWAL_MS);
            least_ms = MIN(least_ms, gap_ms);
            most_ms = MAX(most_ms, gap_ms);
        }
    }
    assert_in_range(least_ms, INTERVAL_MS / 2, INTERVAL_MS * 6 / 10);
    assert_in_range(most_ms, INTERVAL_MS * 14 / 10, INTERVAL_MS * 3 / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_that_take_turns_dial_once),
        cmocka_unit_test(the_overlap_of_the_first_calls_leaves_no_spare),
        cmocka_unit_test(overlaps_cost_one_dial_until_calm_returns),
        cmocka_unit_test(heartbeats_that_get_no_answer_cost_the_renewals_one_connection),
        cmocka_unit_test(a_renewal_whose_dial_fails_gets_its_connection_back),
        cmocka_unit_test(renewals_that_get_no_answer_cost_the_heartbeats_one_connection),
        cmocka_unit_test(no_connection_is_ever_in_two_hands_or_lost),
        cmocka_unit_test(renewals_keep_their_spread_and_keep_clear_of_slow_heartbeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
