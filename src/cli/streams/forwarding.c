#include "cli/streams/forwarding.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/streams/ws_client.h"

enum { READ_BYTES = 64 << 10 };

struct forwarding {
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
static void read_local(struct forwarding *forwarding)
{
    char bytes[READ_BYTES];
    ssize_t got = read(forwarding->fd, bytes, sizeof bytes);
    forwarding->has_ended |= has_failed(got);
    forwarding->has_input_ended = got == 0;
    if (got >= 0)
        ws_send_binary(forwarding->ws, bytes, (size_t)got);
}

static void write_local(struct forwarding *forwarding)
{
    struct ws_message *output = forwarding->output;
    ssize_t done = send(forwarding->fd, output->bytes + output->taken, output->size - output->taken,
                        MSG_NOSIGNAL);
    forwarding->has_ended |= has_failed(done);
    output->taken += (size_t)MAX(done, 0);
    if (output->taken == output->size)
        g_clear_pointer(&forwarding->output, ws_message_free);
}

static void receive(struct forwarding *forwarding)
{
    struct ws_message *message = ws_receive(forwarding->ws);
    if (!message) {
        forwarding->has_ended = ws_ending(forwarding->ws) != NULL;
        if (forwarding->has_ended && !forwarding->has_output_ended)
            complain("%s", ws_ending(forwarding->ws));
    } else if (message->json) {
        forwarding->has_ended = true;
        complain("%s (%s)", text_or_empty(message->json, "error"),
                 text_or_empty(message->json, "code"));
    } else if (message->size == 0) {
        forwarding->has_output_ended = true;
        shutdown(forwarding->fd, SHUT_WR);
    } else {
        forwarding->output = g_steal_pointer(&message);
    }
    ws_message_free(message);
}

static void take_turn(struct forwarding *forwarding)
{
    int timeout_ms;
    struct pollfd watched[] = { ws_prepare_poll(forwarding->ws, !forwarding->output, &timeout_ms),
                                { -1, POLLIN },
                                { forwarding->output ? forwarding->fd : -1, POLLOUT } };
    if (!forwarding->has_input_ended && ws_has_room(forwarding->ws))
        watched[1].fd = forwarding->fd;
    poll(watched, G_N_ELEMENTS(watched), timeout_ms);
    if (watched[1].revents)
        read_local(forwarding);
    if (!forwarding->output && !forwarding->has_ended)
        receive(forwarding);
    if (forwarding->output)
        write_local(forwarding);
}

static void set_resets_on_close(int fd, bool resets)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ resets }, sizeof(struct linger));
}

void forward_connection(const struct tenure_client *client, const char *path, int fd)
{
    set_resets_on_close(fd, true); /* from the start, since this program may be killed */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    g_auto(Reply) refusal = { 0 };
    g_autoptr(WsClient) ws = ws_open(client, path, &refusal);
    struct forwarding forwarding = { fd, ws };
    if (!ws)
        remote_complain(NULL, &refusal);
    while (ws && !forwarding.has_ended)
        take_turn(&forwarding);
    ws_message_free(forwarding.output);
    set_resets_on_close(fd, !forwarding.has_output_ended);
    close(fd);
}
