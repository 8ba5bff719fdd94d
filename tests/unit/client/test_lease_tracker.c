/* The leaser on a simulated clock. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#include <cmocka.h>

#include "client/lease_tracker.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

enum { INTERVAL_MS = 10000, TTL_MS = 60000, TRUSTED_MS = 58800, START_MS = 1000 };

static void grant(struct lease_tracker *tracker, int64_t term, int64_t generation, int64_t now_ms,
                  double random)
{
    struct tenure_lease lease = {
        .term = term, .generation = generation, .ttl_ms = TTL_MS, .interval_ms = INTERVAL_MS
    };
    lease_tracker_granted(tracker, &lease, now_ms, random);
}

/* Asked at START_MS, and granted term 100 a little later. */
static struct lease_tracker with_lease(double random)
{
    struct lease_tracker tracker = lease_tracker_start(START_MS);
    assert_true(lease_tracker_attempt(&tracker, START_MS) > 0);
    grant(&tracker, 100, 100, START_MS + 40, random);
    assert_true(lease_tracker_take_news(&tracker, START_MS + 40).regained);
    return tracker;
}

static int64_t attempt_when_due(struct lease_tracker *tracker)
{
    int64_t now_ms = tracker->attempt_ms;
    assert_int_equal(lease_tracker_attempt(tracker, now_ms - 1), 0);
    assert_true(lease_tracker_attempt(tracker, now_ms) > 0);
    return now_ms;
}

TEST(starts_fenced_and_names_no_generation)
{
    struct lease_tracker tracker = lease_tracker_start(START_MS);
    assert_false(lease_tracker_may_act(&tracker, START_MS));
    assert_int_equal(lease_tracker_due_ms(&tracker), START_MS);
    assert_int_equal(tracker.generation_to_send, 0);
    assert_null(lease_tracker_take_news(&tracker, START_MS).fenced);
}

TEST(deadline_counts_from_the_sending)
{
    struct lease_tracker tracker = with_lease(0.5);
    assert_int_equal(tracker.lease.sent_ms, START_MS);
    assert_int_equal(tracker.lease.latency_ms, 40);
    assert_true(lease_tracker_may_act(&tracker, START_MS + TRUSTED_MS - 1));
    assert_false(lease_tracker_may_act(&tracker, START_MS + TRUSTED_MS));
}

TEST(late_grant_does_not_allow_acting)
{
    struct lease_tracker tracker = lease_tracker_start(START_MS);
    lease_tracker_attempt(&tracker, START_MS);
    grant(&tracker, 100, 100, START_MS + TRUSTED_MS, 0.5);
    assert_false(lease_tracker_may_act(&tracker, START_MS + TRUSTED_MS));
    assert_false(lease_tracker_take_news(&tracker, START_MS + TRUSTED_MS).regained);
    assert_true(lease_tracker_attempt(&tracker, START_MS + TRUSTED_MS) > 0);
}

TEST(renews_between_half_and_one_and_a_half_intervals)
{
    assert_int_equal(with_lease(0).attempt_ms, START_MS + INTERVAL_MS / 2);
    assert_int_equal(with_lease(0.99999).attempt_ms, START_MS + INTERVAL_MS * 3 / 2 - 1);
}

TEST(an_attempt_gets_one_interval_and_is_never_stacked)
{
    struct lease_tracker tracker = with_lease(0.5);
    assert_int_equal(lease_tracker_attempt(&tracker, START_MS + INTERVAL_MS), INTERVAL_MS);
    assert_int_equal(lease_tracker_attempt(&tracker, START_MS + 9 * INTERVAL_MS), 0);
    assert_int_equal(lease_tracker_due_ms(&tracker), START_MS + TRUSTED_MS);
}

TEST(backoff_doubles_up_to_one_interval_and_starts_over)
{
    static const int64_t longest_ms[] = { 1250, 2500, 5000, 10000, 10000, 10000 };
    struct lease_tracker tracker = with_lease(0.5);
    for (size_t i = 0; i < sizeof longest_ms / sizeof *longest_ms; i++) {
        int64_t now_ms = attempt_when_due(&tracker);
        struct lease_tracker lucky = tracker;
        lease_tracker_failed(&lucky, "", now_ms, 0);
        lease_tracker_failed(&tracker, "", now_ms, 0.99999);
        assert_int_equal(lucky.attempt_ms - now_ms, longest_ms[i] / 2);
        assert_int_equal(tracker.attempt_ms - now_ms, longest_ms[i] - 1);
    }
    grant(&tracker, 100, 101, attempt_when_due(&tracker), 0.5);
    int64_t now_ms = attempt_when_due(&tracker);
    lease_tracker_failed(&tracker, "", now_ms, 0);
    assert_int_equal(tracker.attempt_ms - now_ms, 625);
}

TEST(only_a_word_on_the_lease_itself_fences_early)
{
    static const char *const harmless[] = { "", "store_unavailable", "unauthorized" };
    static const char *const final[] = { "lease_held", "released", "fenced_by_operator" };
    for (size_t i = 0; i < 3; i++) {
        struct lease_tracker tracker = with_lease(0.5);
        int64_t now_ms = attempt_when_due(&tracker);
        lease_tracker_failed(&tracker, harmless[i], now_ms, 0.5);
        assert_true(lease_tracker_may_act(&tracker, now_ms));

        now_ms = attempt_when_due(&tracker);
        lease_tracker_failed(&tracker, final[i], now_ms, 0.5);
        assert_false(lease_tracker_may_act(&tracker, now_ms));
        assert_string_equal(lease_tracker_take_news(&tracker, now_ms).fenced, final[i]);
        assert_int_equal(tracker.lease.sent_ms, START_MS);
    }
}

TEST(told_released_it_asks_again_at_once_naming_none)
{
    struct lease_tracker tracker = with_lease(0.5);
    assert_int_equal(tracker.generation_to_send, 100);
    int64_t now_ms = attempt_when_due(&tracker);
    lease_tracker_failed(&tracker, "released", now_ms, 0.5);
    assert_int_equal(tracker.generation_to_send, 0);
    assert_true(lease_tracker_attempt(&tracker, now_ms) > 0);

    lease_tracker_failed(&tracker, "released", now_ms, 0.5);
    assert_int_equal(lease_tracker_attempt(&tracker, now_ms), 0);
}

TEST(a_generation_counts_only_within_its_term)
{
    struct lease_tracker tracker = with_lease(0.5);
    int64_t now_ms = attempt_when_due(&tracker);
    lease_tracker_note_generation(&tracker, 100, 150);
    lease_tracker_note_generation(&tracker, 100, 120);
    lease_tracker_note_generation(&tracker, 900, 950);
    grant(&tracker, 100, 140, now_ms, 0.5);
    assert_int_equal(tracker.lease.generation, 150);

    grant(&tracker, 130, 130, attempt_when_due(&tracker), 0.5);
    assert_int_equal(tracker.lease.generation, 130);
}

TEST(a_new_term_is_told_as_fenced_and_regained)
{
    struct lease_tracker tracker = with_lease(0.5);
    int64_t now_ms = attempt_when_due(&tracker);
    grant(&tracker, 200, 200, now_ms, 0.5);
    struct lease_tracker_news news = lease_tracker_take_news(&tracker, now_ms);
    assert_string_equal(news.fenced, "new_term");
    assert_true(news.regained);
    assert_false(lease_tracker_take_news(&tracker, now_ms).regained);
}

TEST(a_stopped_leaser_neither_acts_nor_asks)
{
    struct lease_tracker tracker = with_lease(0.5);
    tracker.stopped = true;
    assert_false(lease_tracker_may_act(&tracker, START_MS + 41));
    assert_int_equal(lease_tracker_attempt(&tracker, START_MS + TTL_MS), 0);
}

/* Refusals carry no interval, yet a rebooted host must get in soon after its old self's TTL. */
TEST(first_contact_suits_any_interval)
{
    for (int64_t interval_ms = 200; interval_ms <= 60000; interval_ms *= 2) {
        struct lease_tracker tracker = lease_tracker_start(START_MS);
        int attempts = 0;
        for (; tracker.attempt_ms < START_MS + 6 * interval_ms; attempts++) {
            int64_t now_ms = attempt_when_due(&tracker);
            lease_tracker_failed(&tracker, "lease_held", now_ms, 0.99999);
            assert_in_range(tracker.attempt_ms - now_ms, 1, interval_ms);
        }
        assert_in_range(attempts, 6, 80);
    }
}

TEST(first_contact_gives_a_slow_controller_ever_longer)
{
    struct lease_tracker tracker = lease_tracker_start(0);
    assert_int_equal(lease_tracker_attempt(&tracker, 0), 1000);
    lease_tracker_failed(&tracker, "", 1000, 0);
    assert_int_equal(lease_tracker_attempt(&tracker, 4000), 4000);
    lease_tracker_failed(&tracker, "", 8000, 0);
    assert_int_equal(lease_tracker_attempt(&tracker, 99000), 10000);
}

/* A controller whose clock runs 2% faster than the host's, behind a network that loses and delays
 * messages, and a process that stalls. */
struct world {
    struct lease_tracker tracker;
    unsigned short seed[3];
    int64_t now_ms, term, generation;
    double expires_ms;
    bool told;
};

static int64_t some_ms(struct world *world, int64_t most_ms)
{
    return (int64_t)(erand48(world->seed) * (double)most_ms);
}

static void check(struct world *world)
{
    struct lease_tracker_news news = lease_tracker_take_news(&world->tracker, world->now_ms);
    assert_true(!news.fenced || world->told);
    assert_true(!news.regained || news.fenced || !world->told);
    world->told = news.regained || (world->told && !news.fenced);
    assert_int_equal(world->told, lease_tracker_may_act(&world->tracker, world->now_ms));
    if (world->told) {
        assert_true((double)world->now_ms < world->expires_ms);
        assert_int_equal(world->tracker.lease.term, world->term);
        assert_in_range(world->tracker.lease.generation, world->term, world->generation);
    }
}

static void pass(struct world *world, int64_t ms)
{
    for (int64_t until_ms = world->now_ms + ms; world->now_ms < until_ms; check(world))
        world->now_ms = MIN(until_ms, world->now_ms + 97);
}

static void exchange(struct world *world, double trouble)
{
    pass(world, world->tracker.attempt_ms - world->now_ms);
    int64_t timeout_ms = lease_tracker_attempt(&world->tracker, world->now_ms);
    assert_in_range(timeout_ms, 1, INTERVAL_MS);

    bool arrives = erand48(world->seed) >= trouble, returns = erand48(world->seed) >= trouble;
    pass(world, some_ms(world, timeout_ms / 2));
    if (arrives) {
        world->generation++;
        if ((double)world->now_ms >= world->expires_ms)
            world->term = world->generation;
        world->expires_ms = (double)world->now_ms + TTL_MS / 1.02;
    }
    bool stalls = erand48(world->seed) < trouble / 4;
    pass(world, some_ms(world, stalls ? 2 * TTL_MS : timeout_ms / 2));
    if (arrives && returns)
        grant(&world->tracker, world->term, world->generation, world->now_ms, erand48(world->seed));
    else
        lease_tracker_failed(&world->tracker, "", world->now_ms, erand48(world->seed));
    assert_true(world->tracker.attempt_ms <= world->now_ms + INTERVAL_MS * 3 / 2);
    check(world);
}

TEST(never_acts_past_the_controllers_expiry_and_recovers)
{
    for (unsigned short seed = 0; seed < 200; seed++) {
        struct world world = { lease_tracker_start(START_MS), { 7, 7, seed }, START_MS };
        for (int i = 0; i < 60; i++)
            exchange(&world, (seed % 10) / 10.0);
        exchange(&world, 0);
        int64_t term = world.term;
        for (int i = 0; i < 20; i++) {
            if (!world.told || world.term != term)
                fail_msg("seed %d lost the lease on a healthy network", seed);
            exchange(&world, 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starts_fenced_and_names_no_generation),
        cmocka_unit_test(deadline_counts_from_the_sending),
        cmocka_unit_test(late_grant_does_not_allow_acting),
        cmocka_unit_test(renews_between_half_and_one_and_a_half_intervals),
        cmocka_unit_test(an_attempt_gets_one_interval_and_is_never_stacked),
        cmocka_unit_test(backoff_doubles_up_to_one_interval_and_starts_over),
        cmocka_unit_test(only_a_word_on_the_lease_itself_fences_early),
        cmocka_unit_test(told_released_it_asks_again_at_once_naming_none),
        cmocka_unit_test(a_generation_counts_only_within_its_term),
        cmocka_unit_test(a_new_term_is_told_as_fenced_and_regained),
        cmocka_unit_test(a_stopped_leaser_neither_acts_nor_asks),
        cmocka_unit_test(first_contact_suits_any_interval),
        cmocka_unit_test(first_contact_gives_a_slow_controller_ever_longer),
        cmocka_unit_test(never_acts_past_the_controllers_expiry_and_recovers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
