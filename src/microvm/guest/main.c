/* microvm-guest, the guest's first process. Every guest wakes from the same snapshot, with the
 * same clock and random state, so this sets both when the host tells it to. It also forks a
 * session for each shell line that the host sends. If it exits, the kernel panics and qemu ends. */
#include "microvm/guest/network.h"
#include "microvm/guest/session.h"
#include "microvm/wire/mux.h"

#include <err.h>
#include <fcntl.h>
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { SESSION_CHANNEL = 3, CONNECT_POLL_US = 10000 };

static int random_device;

static void apply_reset(const struct frame *frame)
{
    struct guest_reset reset;
    memcpy(&reset, frame->bytes, sizeof reset);
    struct timespec now = { reset.seconds, reset.nanoseconds };
    if (clock_settime(CLOCK_REALTIME, &now) < 0)
        err(1, "cannot set the clock");

    /* Added entropy only reaches readers at the next reseed, so one is forced. */
    struct {
        int bits;
        int bytes;
        uint8_t seed[sizeof reset.seed];
    } entropy = { 8 * sizeof reset.seed, sizeof reset.seed };
    memcpy(entropy.seed, reset.seed, sizeof reset.seed);
    if (ioctl(random_device, RNDADDENTROPY, &entropy) < 0 ||
        ioctl(random_device, RNDRESEEDCRNG) < 0)
        err(1, "cannot reseed the random generator");
    if (reset.resolver)
        network_start((struct in_addr){ reset.resolver });
}

static int fork_session(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return MUX_REFUSED;
    if (fork() == 0) {
        /* A copy of another channel's socket would hide that channel's closing. */
        dup3(ends[1], SESSION_CHANNEL, O_CLOEXEC);
        closefrom(SESSION_CHANNEL + 1);
        session_run(SESSION_CHANNEL);
        _exit(0);
    }
    close(ends[1]); /* after a failed fork, this closes the channel */
    return ends[0];
}

static int open_channel(const struct frame *frame)
{
    if (frame->kind == FRAME_RESET) {
        apply_reset(frame);
        return MUX_ANSWERED;
    }
    return frame->kind == FRAME_OPEN ? fork_session() : MUX_IGNORED;
}

/* The driver adds the port in its own time, and it reads as ended until the host has connected. */
static int open_link(const char *port)
{
    struct pollfd link = { -1, POLLIN };
    while ((link.fd = open(port, O_RDWR | O_CLOEXEC)) < 0)
        usleep(CONNECT_POLL_US);
    while (poll(&link, 1, -1) < 0 || (link.revents & POLLHUP))
        usleep(CONNECT_POLL_US);
    return link.fd;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: microvm-guest PORT");
    random_device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (random_device < 0)
        err(1, "cannot open /dev/urandom");

    signal(SIGCHLD, SIG_IGN); /* the kernel then reaps sessions and orphans */
    signal(SIGPIPE, SIG_IGN);
    /* After a thaw, the new time should be set before the workload is scheduled. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 });
    mux_run(open_link(argv[1]), -1, open_channel);
    errx(1, "the link to the host has closed");
}
