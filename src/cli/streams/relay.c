#include "cli/streams/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/ws_client.h"

enum { READ_BYTES = 64 << 10 };

struct relay {
    int fd;
    struct ws_client *ws;
    struct ws_message *output; /* being written to the local socket */
    bool has_input_ended, has_output_ended, has_ended;
};

static bool has_failed(ssize_t result)
{
    return result < 0 && errno != EAGAIN && errno != EINTR;
}

/* An empty message ends its direction. */
static void read_local(struct relay *relay)
{
    char bytes[READ_BYTES];
    ssize_t got = read(relay->fd, bytes, sizeof bytes);
    relay->has_ended |= has_failed(got);
    relay->has_input_ended = got == 0;
    if (got >= 0)
        ws_send_binary(relay->ws, bytes, (size_t)got);
}

static void write_local(struct relay *relay)
{
    struct ws_message *output = relay->output;
    ssize_t done =
        send(relay->fd, output->bytes + output->taken, output->size - output->taken, MSG_NOSIGNAL);
    relay->has_ended |= has_failed(done);
    output->taken += (size_t)MAX(done, 0);
    if (output->taken == output->size)
        g_clear_pointer(&relay->output, ws_message_free);
}

static void receive(struct relay *relay)
{
    struct ws_message *message = ws_receive(relay->ws);
    if (!message) {
        relay->has_ended = ws_ending(relay->ws) != NULL;
        if (relay->has_ended && !relay->has_output_ended)
            complain("%s", ws_ending(relay->ws));
    } else if (message->json) {
        relay->has_ended = true;
        complain("%s (%s)", text_or_empty(message->json, "error"),
                 text_or_empty(message->json, "code"));
    } else if (message->size == 0) {
        relay->has_output_ended = true;
        shutdown(relay->fd, SHUT_WR);
    } else {
        relay->output = g_steal_pointer(&message);
    }
    ws_message_free(message);
}

static void take_turn(struct relay *relay)
{
    int timeout_ms;
    struct pollfd watched[] = { ws_prepare_poll(relay->ws, !relay->output, &timeout_ms),
                                { -1, POLLIN },
                                { relay->output ? relay->fd : -1, POLLOUT } };
    if (!relay->has_input_ended && ws_has_room(relay->ws))
        watched[1].fd = relay->fd;
    poll(watched, G_N_ELEMENTS(watched), timeout_ms);
    if (watched[1].revents)
        read_local(relay);
    if (!relay->output && !relay->has_ended)
        receive(relay);
    if (relay->output)
        write_local(relay);
}

static void set_resets_on_close(int fd, bool resets)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ resets }, sizeof(struct linger));
}

void relay_connection(const struct tenure_client *client, const char *path, int fd)
{
    set_resets_on_close(fd, true); /* from the start, since this program may be killed */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    g_auto(Reply) refusal = { 0 };
    g_autoptr(WsClient) ws = ws_open(client, path, &refusal);
    struct relay relay = { fd, ws };
    if (!ws)
        remote_complain(NULL, &refusal);
    while (ws && !relay.has_ended)
        take_turn(&relay);
    ws_message_free(relay.output);
    set_resets_on_close(fd, !relay.has_output_ended);
    close(fd);
}
