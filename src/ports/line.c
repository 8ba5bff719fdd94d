#include "ports/line.h"

#include "base/timer.h"
#include "shim/protocol.h"
#include "stream/frame_io.h"
#include "stream/sealed.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { OPEN_WITHIN_MS = 15000 }; /* longer than the helper tries for */

struct line_opening {
    struct port_line line;
    bool is_handed_over;
    enum line_outcome failure; /* if it could not be asked for */
    struct event *answered;
    line_fn *done;
    void *caller;
};

int line_connect_to_shim(void)
{
    struct sockaddr_un address = { AF_UNIX, "../" SHIM_SOCKET };
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
        int cause = errno;
        close_fd(&fd);
        errno = cause;
    }
    return fd;
}

void line_close(struct port_line *line)
{
    close_fd(&line->fd);
    close_fd(&line->shim);
}

static bool is_tcp(int fd)
{
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){ sizeof protocol });
    return protocol == IPPROTO_TCP;
}

/* The sandbox may have put anything in the helper's place. */
static enum line_outcome take_socket(struct port_line *line)
{
    char byte;
    struct shim_fds fds;
    shim_receive(line->fd, &byte, 1, &fds);
    bool is_open = fds.count == 1 && is_tcp(fds.fd[0]);
    if (is_open) {
        line_close(line);
        line->fd = fds.fd[--fds.count];
    }
    shim_fds_close(&fds);
    return is_open ? LINE_OPEN : LINE_UNKNOWN;
}

/* The kind of the helper's first frame says all that is needed. */
static enum line_outcome read_answer(struct line_opening *opening)
{
    char kind;
    if (recv(opening->line.fd, &kind, 1, MSG_PEEK | MSG_DONTWAIT) == 1) {
        if (kind != FRAME_MESSAGE)
            return LINE_REFUSED;
        return opening->is_handed_over ? take_socket(&opening->line) : LINE_OPEN;
    }
    struct shim_report report;
    shim_receive(opening->line.shim, &report, sizeof report, NULL);
    return report.cause == CAUSE_NOT_RUNNING ? LINE_ASLEEP : LINE_UNKNOWN;
}

static void on_answered(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    g_autofree struct line_opening *opening = context;
    event_free(opening->answered);
    enum line_outcome outcome = fd < 0 ? opening->failure : read_answer(opening);
    if (outcome != LINE_OPEN)
        line_close(&opening->line);
    opening->done(opening->caller, outcome, opening->line);
}

static bool start_helper(const struct line_source *source, struct port_line *line, json_t *request)
{
    int ends[2] = { -1, -1 }, nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool started = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
                   frame_write_message(ends[0], FRAME_MESSAGE, json_incref(request));
    struct shim_order order = { ORDER_SERVE };
    struct shim_fds fds = {
        { sealed_program_prepare(source->helper), ends[1], ends[1], nothing, nothing, nothing },
        EXEC_CALLER,
    };
    started = started && shim_send(line->shim, &order, sizeof order, &fds);
    line->fd = ends[0];
    close_fd(&ends[1]);
    close_fd(&nothing);
    return started;
}

void line_open(const struct line_source *source, int port, enum line_use use, line_fn *done,
               void *caller)
{
    struct line_opening *opening = g_new(struct line_opening, 1);
    *opening = (struct line_opening){
        .line = { -1, line_connect_to_shim() },
        .is_handed_over = use == LINE_TO_CARRY && !source->framed,
        .done = done,
        .caller = caller,
    };
    bool is_gone = opening->line.shim < 0 && (errno == ENOENT || errno == ECONNREFUSED);
    opening->failure = is_gone ? LINE_REFUSED : LINE_UNKNOWN;

    json_auto_t *request = json_pack("{ss si sb sb}", "type", "forward", "port", port, "probe",
                                     use == LINE_TO_PROBE, "hand_over", opening->is_handed_over);
    bool asked = opening->line.shim >= 0 && start_helper(source, &opening->line, request);
    opening->answered = event_new(source->base, asked ? opening->line.fd : -1, asked ? EV_READ : 0,
                                  on_answered, opening);
    timer_start(opening->answered, asked ? OPEN_WITHIN_MS : 0);
}
