#include "microvm/host/guest.h"

#include "microvm/host/sockets.h"
#include "microvm/wire/relay.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* Of our own environment, only these reach the guest. */
static const char *const identity[] = { "TENURE_SANDBOX_ID", "TENURE_FENCING_TOKEN" };

static void await_ack(int channel)
{
    struct frame frame;
    if (!frame_receive(channel, &frame) || frame.kind != FRAME_ACK)
        errx(EXIT_RUNTIME, "the guest did not answer");
}

int guest_send_reset(void)
{
    int channel = guest_socket_connect(SOCKET_CHANNELS);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct guest_reset reset = { now.tv_sec, now.tv_nsec };
    const char *resolver = g_getenv("TENURE_RESOLVER");
    reset.resolver = resolver ? inet_addr(resolver) : 0;
    if (getentropy(reset.seed, sizeof reset.seed) < 0)
        err(EXIT_RUNTIME, "cannot get a random seed");
    frame_send(channel, FRAME_RESET, 0, &reset, sizeof reset);
    return channel;
}

void guest_await_reset(int channel)
{
    await_ack(channel);
    close(channel);
}

static void append_item(GString *request, const char *item)
{
    g_string_append_c(g_string_append(request, item), '\0');
}

/* The file's lines are `export K='V'`. They are parsed, never run on the host. */
static void append_variables(GString *request, const char *path)
{
    g_autofree char *text = NULL;
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &text, NULL, &error) ||
        (*text && !g_shell_parse_argv(text, NULL, &words, &error)))
        errx(EXIT_RUNTIME, "cannot read the sandbox's variables: %s", error->message);
    for (char **word = words; word && *word; word++)
        if (strchr(*word, '='))
            append_item(request, *word);
}

static void send_request(int channel, const char *line)
{
    g_autoptr(GString) request = g_string_new(NULL);
    append_item(request, line);
    const char *variables = g_getenv("TENURE_ENV_FILE");
    if (variables)
        append_variables(request, variables);
    for (size_t i = 0; i < G_N_ELEMENTS(identity); i++)
        if (g_getenv(identity[i]))
            g_string_append_printf(request, "%s=%s%c", identity[i], g_getenv(identity[i]), '\0');

    frame_send(channel, FRAME_OPEN, 0, NULL, 0);
    for (size_t sent = 0;; sent += FRAME_MAX_BYTES) {
        size_t length = MIN(request->len - sent, FRAME_MAX_BYTES);
        frame_send(channel, FRAME_REQUEST, 0, request->str + sent, length);
        if (length < FRAME_MAX_BYTES)
            return;
        await_ack(channel);
    }
}

static struct stream_relay relay;

/* One packet is one frame, so this cannot land in the middle of another. */
static void pass_on_sigterm(int number)
{
    (void)number;
    static const struct frame frame = { .kind = FRAME_TERMINATE };
    /* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): errno is only saved and put back */
    int saved = errno;
    send(relay.channel, &frame, FRAME_HEADER_BYTES, MSG_NOSIGNAL);
    errno = saved;
    /* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
}

int guest_run(const char *line, bool is_main)
{
    relay.channel = guest_socket_connect(SOCKET_CHANNELS);
    send_request(relay.channel, line);
    if (is_main)
        signal(SIGTERM, pass_on_sigterm);
    relay_add_source(&relay, STDIN_FILENO, STDIN_FILENO);
    relay_add_sink(&relay, STDOUT_FILENO, STDOUT_FILENO);
    relay_add_sink(&relay, STDERR_FILENO, STDERR_FILENO);
    enum relay_event event = RELAY_MOVED;
    while (event == RELAY_MOVED)
        event = relay_step(&relay, -1);
    if (event != RELAY_EXITED)
        errx(EXIT_RUNTIME, "the guest dropped the command: it has stopped, or is out of memory");
    close(relay.channel);
    return relay.exit_code;
}
