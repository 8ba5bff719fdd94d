/* The ceiling for renewals: evhttp and jansson answering them with no checks and no database.
 * Listens on the loopback port given as its argument, until it is killed. */
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

static void on_request(struct evhttp_request *request, void *unused)
{
    (void)unused;
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    size_t input_bytes = evbuffer_get_length(input);
    json_auto_t *renewal = json_loadb((char *)evbuffer_pullup(input, -1), input_bytes, 0, NULL);
    if (!json_is_string(json_object_get(renewal, "holder"))) {
        evhttp_send_error(request, HTTP_BADREQUEST, NULL);
        return;
    }
    json_int_t generation = json_integer_value(json_object_get(renewal, "lease_gen")) + 1;
    json_auto_t *lease =
        json_pack("{sI si si si ss}", "lease_gen", generation, "term", 1, "ttl_ms", 60000,
                  "interval_ms", 10000, "expires_at", "2000-01-01T00:00:00.000Z");
    char text[256];
    size_t text_bytes = json_dumpb(lease, text, sizeof text, JSON_COMPACT);
    evbuffer_add(evhttp_request_get_output_buffer(request), text, text_bytes);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "application/json");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    struct event_base *base = event_base_new();
    struct evhttp *http = evhttp_new(base);
    evhttp_set_gencb(http, on_request, NULL);
    ev_uint16_t port = argc == 2 ? (ev_uint16_t)strtoul(argv[1], NULL, 10) : 0;
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http, "127.0.0.1", port);
    if (!port || !bound) {
        fputs("usage: bare_server FREE_PORT\n", stderr);
        return 2;
    }
    /* evhttp's own backlog of 128 would drop some of a flood's first connections. */
    listen(evhttp_bound_socket_get_fd(bound), SOMAXCONN);
    return event_base_dispatch(base);
}
