/* tenure-ports. A copy runs on without its agent and the control plane, so its published ports must
 * too: each copy that has some gets one of these. It is no part of the shim, which must never be
 * busy with a stranger's bytes when a deadline comes. It ends with the copy, and if it dies sooner
 * the agent starts another. People do not run it; see protocol.h. */
#include "ports/protocol.h"
#include "ports/published.h"
#include "shim/protocol.h"
#include "shim/setup.h"
#include "shim/spec.h"
#include "stream/sealed.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { EXIT_MISUSE = 2, PARTING_SECONDS = 5 };

static struct published published;
static int agent = -1;
static enum ports_verdict told;
static struct event *shim_speaks;
static bool copy_has_ended;

static void on_changed(void)
{
    enum ports_verdict verdict = published_verdict(&published);
    struct ports_report report = { verdict == VERDICT_ACCEPTING };
    /* An agent that would miss it is hung up on, and gets the latest when it connects again. */
    if (verdict != told && verdict != VERDICT_NONE_YET && agent >= 0 &&
        !shim_send(agent, &report, sizeof report, NULL))
        close_fd(&agent);
    told = verdict;
    if (copy_has_ended && published.connections == 0)
        event_base_loopbreak(published.source.base);
}

static void on_agent(evutil_socket_t fd, short events, void *unused)
{
    (void)events, (void)unused;
    close_fd(&agent);
    agent = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    told = VERDICT_NONE_YET;
    on_changed();
}

/* After the copy's end, clients have a little while to take what it last wrote. */
static void on_shim(evutil_socket_t fd, short events, void *unused)
{
    (void)events, (void)unused;
    struct shim_report report;
    enum shim_receipt receipt = shim_receive(fd, &report, sizeof report, NULL);
    if (receipt == RECEIPT_NOTHING_YET)
        return;
    copy_has_ended = receipt == RECEIPT_CLOSED || report.phase == SHIM_ENDED;
    if (copy_has_ended) {
        event_del(shim_speaks);
        event_base_loopexit(published.source.base, &(struct timeval){ PARTING_SECONDS });
    }
    published_set_down(&published,
                       copy_has_ended || report.cause || report.exits > report.restarts);
}

static int load_helper(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(spec_text("helper"), FALSE, &error);
    if (!file)
        errx(EXIT_FAILURE, "%s", error->message);
    g_autoptr(GBytes) program = g_mapped_file_get_bytes(file);
    int fd = sealed_program_new(program);
    must(fd >= 0, "load tenure-helper");
    return fd;
}

static void serve(void)
{
    struct event_base *base = event_base_new();
    published = (struct published){ { base, load_helper(), spec_text("framed") != NULL },
                                    on_changed,
                                    g_ptr_array_new() };
    g_autofree char **endpoints = spec_list("endpoint");
    for (char **endpoint = endpoints; *endpoint; endpoint++) {
        if (!published_add(&published, *endpoint))
            errx(EXIT_FAILURE, "cannot publish \"%s\"", *endpoint);
    }
    struct shim_order order = { ORDER_WATCH };
    int shim = line_connect_to_shim();
    must(shim >= 0 && shim_send(shim, &order, sizeof order, NULL), "reach the copy's shim");
    shim_speaks = event_new(base, shim, EV_READ | EV_PERSIST, on_shim, NULL);
    event_add(shim_speaks, NULL);
    event_add(event_new(base, SHIM_SOCKET_FD, EV_READ | EV_PERSIST, on_agent, NULL), NULL);
    event_base_dispatch(base);
}

int main(int argc, char **argv)
{
    if (argc == 2 && g_str_equal(argv[1], "--version"))
        return puts("tenure-ports " TENURE_VERSION) < 0;
    if (argc != 2 || argv[1][0] != '/' || !spec_load(SHIM_SPEC_FD))
        errx(EXIT_MISUSE, "this program is run by tenure-agent");
    must(chdir(argv[1]) == 0, "enter the copy's directory");
    signal(SIGPIPE, SIG_IGN);

    /* Like a shim, it leaves the agent's parentage and cgroup. */
    pid_t pid = fork_into(spec_text("shim_cgroup"), 0);
    must(pid >= 0, "go into the background");
    if (pid == 0)
        serve();
    _exit(EXIT_SUCCESS);
}
