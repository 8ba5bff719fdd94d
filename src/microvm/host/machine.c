#include "microvm/host/machine.h"

#include "microvm/host/monitor.h"
#include "microvm/host/sockets.h"
#include "microvm/wire/mux.h"

#include <err.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#define QEMU "qemu-system-x86_64"

enum { CALIBRATION_US = 500000 };

static pid_t qemu;
static int link_socket;
static int channel_listener;

/* Whichever of the two threads takes this first says why the process ends. */
static GMutex ending;

static G_GNUC_PRINTF(3, 4) void add_option(GPtrArray *argv, const char *name, const char *format,
                                           ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(argv, g_strdup(name));
    g_ptr_array_add(argv, g_strdup_vprintf(format, values));
    va_end(values);
}

/* qemu makes a guest's connections again as its own, so it may do that only inside a private
 * network. Otherwise the card's cable leads to a socket that nobody holds. */
static void add_network_card(GPtrArray *argv, bool connected)
{
    int cable[2];
    add_option(argv, "-device", "virtio-net-device,netdev=net,status=off");
    if (connected) {
        add_option(argv, "-netdev",
                   "user,id=net,ipv6=off,net=" GUEST_NETWORK ",host=" GUEST_GATEWAY);
        return;
    }
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, cable) < 0)
        err(EXIT_RUNTIME, "cannot make a socket");
    close(cable[1]);
    add_option(argv, "-netdev", "socket,id=net,fd=%d", cable[0]);
}

static GPtrArray *hardware(const struct machine_settings *settings)
{
    GPtrArray *argv = g_ptr_array_new_with_free_func(g_free);
    const char *const fixed[] = { QEMU, "-nodefaults", "-no-user-config", "-no-reboot" };
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        g_ptr_array_add(argv, g_strdup(fixed[i]));
    add_option(argv, "-display", "none");
    add_option(argv, "-machine", "microvm,memory-backend=ram");
    add_option(argv, "-accel", "%s", settings->accelerator);
    /* Without an always-running timer, an idle guest would wake 250 times a second. */
    add_option(argv, "-cpu", "qemu64,+arat");
    add_option(argv, "-m", "%u", settings->memory_mb);
    add_option(argv, "-smp", "%u", settings->cpus);
    add_option(argv, "-device", "virtio-serial-device,max_ports=2");
    add_option(argv, "-device", "virtserialport,chardev=link,nr=1");
    add_network_card(argv, settings->has_network);
    add_option(argv, "-mon", "chardev=monitor,mode=control");
    return argv;
}

static void add_memory(GPtrArray *argv, unsigned size_mb, const char *path, const char *share)
{
    g_autoptr(GString) escaped = g_string_new(path);
    g_string_replace(escaped, ",", ",,", 0);
    add_option(argv, "-object", "memory-backend-file,id=ram,size=%uM,mem-path=%s,share=%s", size_mb,
               escaped->str, share);
}

static void *serve_link(void *unused)
{
    (void)unused;
    mux_run(link_socket, channel_listener, NULL);
    g_mutex_lock(&ending);
    errx(EXIT_RUNTIME, "the guest has stopped");
}

/* qemu is handed sockets that are already open, so nothing has to poll for it to come up. */
static void launch(GPtrArray *argv)
{
    channel_listener = guest_socket_listen(SOCKET_CHANNELS);
    int monitor = guest_socket_listen(SOCKET_MONITOR);
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0)
        err(EXIT_RUNTIME, "cannot make the link");
    add_option(argv, "-chardev", "socket,id=link,fd=%d", link[1]);
    add_option(argv, "-chardev", "socket,id=monitor,fd=%d,server=on,wait=off", monitor);
    g_ptr_array_add(argv, NULL);

    pid_t parent = getpid();
    qemu = fork();
    if (qemu < 0)
        err(EXIT_RUNTIME, "cannot fork");
    if (qemu == 0) {
        /* A guest must never outlive the process that stands for it. */
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
            _exit(EXIT_RUNTIME);
        setpgid(0, 0); /* a stop's SIGTERM goes to our group, and is meant for the workload */
        fcntl(link[1], F_SETFD, 0);
        fcntl(monitor, F_SETFD, 0);
        execvp(QEMU, (char **)argv->pdata);
        err(EXIT_RUNTIME, "cannot run " QEMU " (Debian's qemu-system-x86)");
    }
    close(link[1]);
    close(monitor);
    link_socket = link[0];
    g_thread_unref(g_thread_new("link", serve_link, NULL));
}

/* The guest's clock counts the host's TSC. Left to time it against emulated hardware on a busy
 * host, the kernel gets the rate wrong or gives up. */
static unsigned long long tsc_khz(void)
{
    int64_t began_us = g_get_monotonic_time();
    unsigned long long began_ticks = __rdtsc();
    g_usleep(CALIBRATION_US);
    int64_t elapsed_us = g_get_monotonic_time() - began_us;
    return (__rdtsc() - began_ticks) * 1000 / elapsed_us;
}

void machine_boot(const struct machine_settings *settings, const char *kernel, const char *initrd)
{
    g_autoptr(GPtrArray) argv = hardware(settings);
    add_memory(argv, settings->memory_mb, "memory", "on");
    add_option(argv, "-serial", "file:console.log");
    add_option(argv, "-kernel", "%s", kernel);
    add_option(argv, "-initrd", "%s", initrd);
    add_option(argv, "-append",
               "console=ttyS0 quiet panic=-1 reboot=t no_timer_check tsc=reliable "
               "tsc_early_khz=%llu",
               tsc_khz());
    launch(argv);
}

void machine_save(void)
{
    FILE *monitor = monitor_open();
    monitor_execute(monitor, "stop", "{}");
    monitor_migrate(monitor, "migrate", "exec:cat > devices.part && mv devices.part devices");
    fclose(monitor);
    /* qemu reports the migration complete before `cat` has written it all. */
    while (access("devices", F_OK) < 0)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}

void machine_restore(const struct machine_settings *settings, const char *snapshot)
{
    g_autofree char *memory = g_build_filename(snapshot, "memory", NULL);
    g_autofree char *devices_path = g_build_filename(snapshot, "devices", NULL);
    int devices = open(devices_path, O_RDONLY);
    if (devices < 0 || access(memory, F_OK) < 0)
        err(EXIT_RUNTIME, "no snapshot for the template's settings (run make microvm): %s",
            snapshot);

    g_autoptr(GPtrArray) argv = hardware(settings);
    add_memory(argv, settings->memory_mb, memory, "off");
    add_option(argv, "-serial", "null");
    add_option(argv, "-incoming", "defer");
    add_option(argv, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny");
    launch(argv);
    close(devices);

    FILE *monitor = monitor_open();
    g_autofree char *uri = g_strdup_printf("fd:%d", devices);
    monitor_migrate(monitor, "migrate-incoming", uri);
    monitor_execute(monitor, "cont", "{}");
    fclose(monitor);
}

void machine_exit(int exit_code)
{
    g_mutex_lock(&ending);
    kill(qemu, SIGKILL);
    waitpid(qemu, NULL, 0);
    exit(exit_code);
}
