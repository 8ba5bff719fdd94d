#include "shim/output.h"

#include "shim/protocol.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

bool output_open(struct output *output, int both_log, int stdout_log, int stderr_log)
{
    *output = (struct output){
        .ready = epoll_create1(EPOLL_CLOEXEC),
        .pipes = { -1, -1 },
        .both = { both_log },
        .halves = { { stdout_log }, { stderr_log } },
    };
    return output->ready >= 0;
}

/* Edge-triggered, epoll lists the pipes in the order in which they were written to. */
static bool watch(const struct output *output, int operation, enum output_stream stream)
{
    struct epoll_event event = { EPOLLIN | EPOLLET, { .u32 = stream } };
    return epoll_ctl(output->ready, operation, output->pipes[stream], &event) == 0;
}

bool output_follow(struct output *output, enum output_stream stream, int reader)
{
    close_fd(&output->pipes[stream]);
    output->pipes[stream] = reader;
    return watch(output, EPOLL_CTL_ADD, stream);
}

static void copy_stream(struct output *output, enum output_stream stream)
{
    char buffer[RING_WRITE_MAX_BYTES];
    int left = 0;
    ioctl(output->pipes[stream], FIONREAD, &left);
    while (left > 0) {
        ssize_t got = read(output->pipes[stream], buffer, MIN((size_t)left, sizeof buffer));
        if (got <= 0)
            return;
        ring_write(&output->both, buffer, got);
        ring_write(&output->halves[stream], buffer, got);
        left -= (int)got;
    }
}

void output_copy(struct output *output)
{
    struct epoll_event events[OUTPUT_STREAMS];
    int count = epoll_wait(output->ready, events, OUTPUT_STREAMS, 0);
    for (int i = 0; i < count; i++) {
        copy_stream(output, events[i].data.u32);
        /* A write that has refilled the pipe meanwhile, and waits for room, makes no new edge. */
        if (!(events[i].events & EPOLLHUP))
            watch(output, EPOLL_CTL_MOD, events[i].data.u32);
    }
}
