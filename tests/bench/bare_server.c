/* The ceiling for renewals: libevent, llhttp and jansson answering them with no limits, no checks
 * and no database. Listens on the loopback port given as its argument, until it is killed. */
#include <event2/event.h>
#include <event2/listener.h>
#include <glib.h>
#include <jansson.h>
#include <llhttp.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

struct client {
    llhttp_t parser;
    struct event *readable;
    GString *body;
};

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
    g_string_append_len(((struct client *)parser)->body, bytes, (gssize)size);
    return 0;
}

static int on_request(llhttp_t *parser)
{
    struct client *client = (struct client *)parser;
    json_auto_t *renewal = json_loadb(client->body->str, client->body->len, 0, NULL);
    g_string_truncate(client->body, 0);
    if (!json_is_string(json_object_get(renewal, "holder")))
        return -1;
    json_int_t generation = json_integer_value(json_object_get(renewal, "lease_gen")) + 1;
    json_auto_t *lease =
        json_pack("{sI si si si ss}", "lease_gen", generation, "term", 1, "ttl_ms", 60000,
                  "interval_ms", 10000, "expires_at", "2000-01-01T00:00:00.000Z");
    char text[256], reply[512];
    int text_bytes = (int)json_dumpb(lease, text, sizeof text, JSON_COMPACT);
    int size = snprintf(reply, sizeof reply,
                        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                        "Content-Length: %d\r\n\r\n%.*s",
                        text_bytes, text_bytes, text);
    return send(event_get_fd(client->readable), reply, size, MSG_NOSIGNAL) == size ? 0 : -1;
}

static void on_readable(evutil_socket_t fd, G_GNUC_UNUSED short what, void *argument)
{
    struct client *client = argument;
    char bytes[4096];
    ssize_t size = read(fd, bytes, sizeof bytes);
    if (size > 0 && llhttp_execute(&client->parser, bytes, size) == HPE_OK)
        return;
    event_free(client->readable);
    close(fd);
    g_string_free(client->body, TRUE);
    g_free(client);
}

static void on_accept(G_GNUC_UNUSED struct evconnlistener *listener, evutil_socket_t fd,
                      G_GNUC_UNUSED struct sockaddr *peer, G_GNUC_UNUSED int size, void *base)
{
    static const llhttp_settings_t settings = { .on_body = on_body,
                                                .on_message_complete = on_request };
    struct client *client = g_new(struct client, 1);
    llhttp_init(&client->parser, HTTP_REQUEST, &settings);
    client->body = g_string_new(NULL);
    client->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, client);
    event_add(client->readable, NULL);
}

int main(int argc, char **argv)
{
    struct event_base *base = event_base_new();
    uint16_t port = argc == 2 ? (uint16_t)strtoul(argv[1], NULL, 10) : 0;
    struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    if (!port || !evconnlistener_new_bind(base, on_accept, base, LEV_OPT_REUSEABLE, SOMAXCONN,
                                          (struct sockaddr *)&address, sizeof address)) {
        fputs("usage: bare_server FREE_PORT\n", stderr);
        return 2;
    }
    return event_base_dispatch(base);
}
