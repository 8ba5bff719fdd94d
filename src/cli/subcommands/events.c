/* tenure events, which lists the fleet's history and can follow it. Following first prints a
 * page, and then streams from the last id printed. If the stream breaks it asks again from that
 * id, so no event is lost or repeated when a controller restarts. */
#include <stdlib.h>

#include "cli/event_stream.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

enum { DEFAULT_LAST = 50, SILENCE_MAX_MS = 60000, RETRY_MS = 500 };

const struct flag events_flags[] = {
    { "follow", FLAG_SWITCH, NULL, "Go on printing, through restarts of the controller",
      .alias = "-f" },
    { "host", FLAG_TEXT, "HOST", "Only events of this host", "agent_id" },
    { "departures", FLAG_SWITCH, NULL, "With --host, also the moves away from it", "departures" },
    { "sandbox", FLAG_TEXT, "SANDBOX", "Only events of this sandbox", "sandbox_id" },
    { "project", FLAG_TEXT, "PROJECT", "Only events of this project", "project" },
    { "kind", FLAG_TEXT, "KIND", "Only events of this kind, such as host_stale", "kind" },
    { "last", FLAG_NUMBER, "N", "Start with the newest N (default: 50)" },
    { "after", FLAG_NUMBER, "ID", "Start after the event with this id instead", "after" },
    { NULL },
};

struct follower {
    json_t *query; /* its "after" is the last event printed */
    bool json;
    bool cut_off;
};

/* A line that stays on the screen gets the time of day, since "2s ago" would not stay true. */
static void print_event_line(const json_t *event)
{
    static const char *const fields[] = { "agent_id", "sandbox_id", "cause", "actor", "detail" };
    static const char *const labels[] = { "host=", "sandbox=", "cause=", "by=", "" };
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *text = cell_plain(event, fields[i]);
        if (!g_str_equal(text, "-"))
            g_string_append_printf(line, " %s%s", labels[i], text);
    }
    say("%.19sZ  %-17s%s", text_or_empty(event, "at"), text_or_empty(event, "kind"), line->str);
}

static void print_event(void *context, const char *name, json_t *event)
{
    (void)name;
    struct follower *follower = context;
    if (!json_is_integer(json_object_get(event, "id")))
        return;
    if (follower->json)
        print_json_line(event);
    else
        print_event_line(event);
    if (fflush(stdout) != 0)
        quit(EXIT_FAILURE, "cannot write the output");
    json_object_set(follower->query, "after", json_object_get(event, "id"));
    follower->cut_off = false;
}

/* Ends only by a signal, or on a refusal that asking again would not change. */
G_NORETURN static void follow(struct invocation *invocation, struct follower *follower)
{
    struct event_stream stream = { print_event, follower };
    for (;;) {
        g_autofree char *path = query_path("/v1/events", follower->query);
        struct tenure_request request = {
            .path = path,
            .accept = "text/event-stream",
            .timeout_ms = SILENCE_MAX_MS,
            .stream = event_stream_feed,
            .context = &stream,
        };
        g_auto(Reply) reply = { 0 };
        bool closed = tenure_client_call(remote_client(invocation), &request, &reply);
        if (reply.status / 100 == 4 || refusal_is_final(&reply))
            remote_quit(&reply);
        if (!follower->cut_off)
            complain("%s; reconnecting", closed ? "the controller ended the stream" : reply.error);
        follower->cut_off = true;
        event_stream_clear(&stream);
        g_usleep(RETRY_MS * 1000);
    }
}

/* The page's `next` is where a follower goes on from. */
static json_t *first_page(struct invocation *invocation, json_t *query)
{
    if (flag_given(invocation, "after"))
        return json_pack("{so sO}", "items", remote_list(invocation, "/v1/events", query), "next",
                         json_object_get(query, "after"));
    json_auto_t *newest = json_copy(query);
    json_int_t count = (json_int_t)flag_number(invocation, "last", DEFAULT_LAST);
    json_object_set_new(newest, "last", json_integer(MAX(count, 1)));
    g_autofree char *path = query_path("/v1/events", newest);
    json_t *page = remote_ask(invocation, "GET", path, NULL);
    if (count == 0)
        json_array_clear(json_object_get(page, "items"));
    return page;
}

int events_main(struct invocation *invocation)
{
    if (flag_given(invocation, "after") && flag_given(invocation, "last"))
        quit(EXIT_MISUSE, "give --last or --after, not both");
    json_auto_t *query = flag_fields(invocation);
    json_auto_t *page = first_page(invocation, query);
    json_t *events = json_object_get(page, "items");

    if (flag_given(invocation, "follow")) {
        struct follower follower = { query, invocation->json };
        json_object_set(query, "after", json_object_get(page, "next"));
        for (size_t i = 0; i < json_array_size(events); i++)
            print_event(&follower, "", json_array_get(events, i));
        follow(invocation, &follower);
    }
    print_listing(invocation->json, event_columns, events);
    return EXIT_SUCCESS;
}
