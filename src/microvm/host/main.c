/* microvm-host, the host's side of the microvm template. Its subcommands are the template's five
 * hooks, and one that makes the snapshot. `start` restores a guest and lives as long as it does.
 * The other hooks are short processes that reach that guest through sockets in the current
 * directory, which is the sandbox's. */
#include "microvm/host/guest.h"
#include "microvm/host/machine.h"
#include "microvm/host/monitor.h"
#include "microvm/host/sockets.h"

#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sysexits.h>
#include <unistd.h>

enum { READY_DESCRIPTOR = 3, EXIT_USAGE = 2, SETTLE_SECONDS = 3, FIRST_ANSWER_SECONDS = 60 };

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    if (!value)
        errx(EXIT_USAGE, "%s is not set", name);
    return value;
}

static unsigned count_variable(const char *name)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(variable(name), 10, 1, G_MAXUINT, &count, NULL))
        errx(EXIT_USAGE, "%s must be a positive whole number, not \"%s\"", name, variable(name));
    return count;
}

static struct machine_settings read_settings(void)
{
    return (struct machine_settings){
        .accelerator = variable("MICROVM_ACCEL"),
        .memory_mb = count_variable("MICROVM_MEMORY_MB"),
        .cpus = count_variable("MICROVM_CPUS"),
        .has_network = g_getenv("TENURE_RESOLVER") != NULL,
    };
}

static int run_snapshot(char **arguments)
{
    struct machine_settings settings = read_settings();
    machine_boot(&settings, arguments[0], arguments[1]);
    /* No shell line may run before the snapshot: every restore numbers its channels from 1 again,
     * and would meet one that the guest had not yet closed. */
    guest_await_reset(guest_send_reset());
    /* Work that the kernel put off during boot would otherwise slow every restore. */
    sleep(SETTLE_SECONDS);
    machine_save();
    machine_exit(0);
}

static void restore_snapshot(void)
{
    struct machine_settings settings = read_settings();
    if (count_variable("TENURE_MEMORY_MB") < settings.memory_mb)
        errx(EX_USAGE, /* the request's mistake, and not this host's */
             "this template's guests have %u MB: ask for a memory_mb of at least that",
             settings.memory_mb);
    g_autofree char *snapshot =
        g_strdup_printf("%s/microvm/%s-%umb-%ucpu", variable("TENURE_TEMPLATE_DIR"),
                        settings.accelerator, settings.memory_mb, settings.cpus);
    machine_restore(&settings, snapshot);
}

/* A guest can be frozen before it has answered, and that time is not held against it. */
static void await_first_answer(int channel)
{
    for (int seconds = 0; poll(&(struct pollfd){ channel, POLLIN }, 1, 1000) <= 0;) {
        seconds += monitor_guest_runs();
        if (seconds == FIRST_ANSWER_SECONDS)
            errx(EXIT_RUNTIME, "the guest ran for %d s without answering", seconds);
    }
    guest_await_reset(channel);
}

static int run_start(char **arguments)
{
    (void)arguments;
    if (fcntl(READY_DESCRIPTOR, F_SETFD, FD_CLOEXEC) < 0)
        errx(EXIT_USAGE, "descriptor 3 must be open, to hear when the guest runs");
    restore_snapshot();
    /* The link keeps order, so the guest has its clock and seed before it sees any shell line. */
    int channel = guest_send_reset();
    dprintf(READY_DESCRIPTOR, "running\n");
    close(READY_DESCRIPTOR);
    await_first_answer(channel);

    const char *main_line = variable("TENURE_COMMAND");
    while (!*main_line)
        pause();
    machine_exit(guest_run(main_line, true));
}

static int run_exec(char **arguments)
{
    return guest_run(arguments[0], false);
}

static int tell_qemu(const char *request)
{
    FILE *monitor = monitor_open();
    monitor_execute(monitor, request, "{}");
    fclose(monitor);
    return 0;
}

static int run_freeze(char **arguments)
{
    (void)arguments;
    return tell_qemu("stop");
}

/* The guest's clock stood still. The new time is sent first, to be waiting when it wakes. */
static int run_thaw(char **arguments)
{
    (void)arguments;
    int channel = guest_send_reset();
    tell_qemu("cont");
    guest_await_reset(channel);
    return 0;
}

/* Also run after a guest has ended by itself. */
static int run_stop(char **arguments)
{
    (void)arguments;
    return guest_socket_is_open(SOCKET_CHANNELS) ? tell_qemu("quit") : 0;
}

static const struct {
    const char *name;
    int argument_count;
    int (*run)(char **arguments);
} subcommands[] = {
    { "snapshot", 2, run_snapshot }, { "start", 0, run_start }, { "exec", 1, run_exec },
    { "freeze", 0, run_freeze },     { "thaw", 0, run_thaw },   { "stop", 0, run_stop },
};

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(subcommands); i++)
        if (argc == 2 + subcommands[i].argument_count && g_str_equal(argv[1], subcommands[i].name))
            return subcommands[i].run(argv + 2);
    errx(EXIT_USAGE, "give one of: snapshot KERNEL INITRD, start, exec LINE, freeze, thaw, stop");
}
