#include "controller/survey.h"

#include "base/clock.h"
#include "base/timer.h"
#include "store/snapshot.h"

enum { SMALL_FLEET = 256, AVOID_LOCKED_MS = 1000 };

struct listener {
    surveyed_fn *done;
    void *caller;
};

/* Who is waiting for one read, and the earmarks that it will make needless. */
struct round {
    GArray *listeners;
    GPtrArray *earmarks;
};

struct survey {
    struct controller *controller;
    struct snapshot snapshot;
    struct round current, next;
    struct event *start;
    bool reading, written, written_before_read;
    int64_t started_at_ms, finished_at_ms, rest_until_ms;
};

static struct round round_new(void)
{
    return (struct round){ g_array_new(false, false, sizeof(struct listener)),
                           g_ptr_array_new_with_free_func(earmark_release) };
}

static void round_free(struct round *round)
{
    g_array_unref(round->listeners);
    g_ptr_array_unref(round->earmarks);
}

static void on_start(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct survey *survey = argument;
    struct round emptied = survey->current;
    survey->current = survey->next;
    survey->next = emptied;
    survey->reading = true;
    survey->written_before_read = survey->written;
    survey->written = false;
    survey->started_at_ms = monotonic_ms();
    snapshot_read(survey->controller->store, &survey->snapshot);
}

static void schedule(struct survey *survey)
{
    if (!survey->reading && survey->next.listeners->len && !evtimer_pending(survey->start, NULL))
        timer_start(survey->start, survey->rest_until_ms - monotonic_ms());
}

static void on_read(void *caller, const struct answer *answer)
{
    struct survey *survey = caller;
    if (!answer->refusal) {
        /* Reads take at most half of the time, however many refusals ask for them. */
        int64_t now_ms = monotonic_ms(), took_ms = now_ms - survey->started_at_ms;
        survey->finished_at_ms = now_ms;
        survey->rest_until_ms = now_ms + MIN(took_ms - 1, survey->snapshot.timing->tick_ms / 2);
    }
    survey->written_before_read = false;
    g_ptr_array_set_size(survey->current.earmarks, 0);

    GArray *listeners = survey->current.listeners;
    for (unsigned i = 0; i < listeners->len; i++) {
        struct listener listener = g_array_index(listeners, struct listener, i);
        listener.done(listener.caller, answer->refusal);
    }
    g_array_set_size(listeners, 0);
    survey->reading = false;
    schedule(survey);
}

struct survey *survey_new(struct controller *controller)
{
    struct survey *survey = g_new(struct survey, 1);
    *survey = (struct survey){ controller,
                               { controller->fleet, &controller->config.timing, on_read, survey },
                               round_new(),
                               round_new(),
                               evtimer_new(controller->base, on_start, survey),
                               .written = true };
    return survey;
}

void survey_free(struct survey *survey)
{
    for (unsigned i = 0; i < survey->next.listeners->len; i++) {
        struct listener listener = g_array_index(survey->next.listeners, struct listener, i);
        listener.done(listener.caller, "stopping");
    }
    round_free(&survey->current);
    round_free(&survey->next);
    event_free(survey->start);
    g_free(survey->snapshot.since);
    g_free(survey);
}

void survey_after_read(struct survey *survey, surveyed_fn *done, void *caller)
{
    struct listener listener = { done, caller };
    g_array_append_val(survey->next.listeners, listener);
    schedule(survey);
}

void survey_note_write(struct survey *survey)
{
    survey->written = true;
}

bool survey_is_behind(const struct survey *survey)
{
    return (survey->written || survey->written_before_read) &&
           survey->snapshot.fleet->hosts->len <= SMALL_FLEET;
}

int64_t survey_now_ms(const struct survey *survey)
{
    return survey->snapshot.fleet->read_at_ms + monotonic_ms() - survey->finished_at_ms;
}

void survey_end_earmark(struct survey *survey, struct earmark *earmark, const struct answer *answer)
{
    if (answer->outcome != OUTCOME_NOT_APPLIED) {
        /* A read that overlapped the commit may show it already, and then it counts twice. That
         * only skews a score, but someone who places one at a time would see it. */
        if (survey->controller->client_requests <= 1)
            survey->written |=
                survey->reading || earmark->host->used.net_slots != earmark->used_slots;
        g_ptr_array_add(survey->next.earmarks, earmark);
        return;
    }
    if (answer_is(answer, "row_locked"))
        earmark->host->locked_until_ms = survey_now_ms(survey) + AVOID_LOCKED_MS;
    earmark->host->doubted |= answer_is(answer, "recheck_failed");
    earmark_release(earmark);
}
