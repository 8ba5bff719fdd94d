#include "shim/network.h"

#include "shim/addresses.h"
#include "shim/firewall.h"
#include "shim/protocol.h"
#include "shim/setup.h"
#include "shim/spawn.h"
#include "shim/spec.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEPER_NAME "tenure-network"
#define TUN "/dev/net/tun"

enum { TUN_MAJOR = 10, TUN_MINOR = 200, RESTART_S = 1 };

/* The descriptors of tenure-network. */
enum { CALLER_FD = STDERR_FILENO + 1, READY_FD, NAMESPACE_FD };

/* pasta */

/* Its first line of digits is its pid, which it writes once it is ready. */
static _Noreturn void become_pasta(pid_t keeper, int output)
{
    char namespace[32];
    snprintf(namespace, sizeof namespace, "/proc/%d/fd/%d", keeper, NAMESPACE_FD);
    // clang-format off
    const char *argv[] = {
        spec_text("pasta"), "--foreground", "--quiet", "--stderr", "--pid", "/proc/self/fd/1",
        "--runas", "0:0", "--netns", namespace, "--no-netns-quit",
        "--ipv4-only", "--config-net", "--no-dhcp", "--ns-ifname", "eth0",
        "--address", NETWORK_ADDRESS, "--netmask", "24", "--gateway", NETWORK_GATEWAY,
        "--dns-forward", NETWORK_RESOLVER,
        /* By default each of these would join the sandbox to the host's loopback. */
        "--no-map-gw", "--tcp-ports", "none", "--udp-ports", "none",
        "--tcp-ns", "none", "--udp-ns", "none",
        NULL,
    };
    // clang-format on
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* no way out without someone to keep the rules */
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    must(spawn_filter(spec_text("pasta_seccomp")), "filter system calls");
    execve(argv[0], (char *const *)argv, (char *[]){ NULL });
    warn("cannot run %s", argv[0]);
    _exit(EXIT_FAILURE);
}

/* Gives its output. */
static FILE *start_pasta(void)
{
    int ends[2];
    pid_t keeper = getpid(), pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid == 0)
        become_pasta(keeper, ends[1]);
    FILE *output = pid < 0 ? NULL : fdopen(ends[0], "r");
    must(output != NULL, "start pasta");
    close(ends[1]);
    return output;
}

static void await_pasta(FILE *output)
{
    char line[112], complaint[sizeof line] = "";
    while (fgets(line, sizeof line, output)) {
        if (isdigit(*line))
            return;
        if (!strstr(line, "syslog") && *line != '\n')
            snprintf(complaint, sizeof complaint, "%.*s", (int)strcspn(line, "\n"), line);
    }
    warnx("pasta failed: %s", complaint);
    _exit(EXIT_FAILURE);
}

/* tenure-network */

static void pass_turn(int socket)
{
    must(write(socket, "", 1) == 1, "set up the network");
}

/* The other side has said why, if it has gone. */
static void await_turn(int socket)
{
    char turn;
    if (read(socket, &turn, 1) != 1)
        _exit(EXIT_FAILURE);
}

/* pasta must not be root, and without udev only root may open the device. */
static void leave_root(void)
{
    struct stat tun;
    if (stat(TUN, &tun) == 0 && !(tun.st_mode & S_IWOTH))
        must(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
                 mount("tmpfs", "/dev/net", "tmpfs", 0, "size=4k,mode=755") == 0 &&
                 mknod(TUN, S_IFCHR, makedev(TUN_MAJOR, TUN_MINOR)) == 0 &&
                 chmod(TUN, DEFFILEMODE) == 0,
             "give pasta " TUN);
    must(setgroups(0, NULL) == 0, "change user");
}

/* pasta keeps just these, and may look into this process only if that has no others. */
static void shed_capabilities(void)
{
    uint32_t kept = 1U << CAP_NET_BIND_SERVICE | 1U << CAP_NET_ADMIN | 1U << CAP_SYS_ADMIN;
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++) {
        if (capability > CAP_SYS_ADMIN || !(kept >> capability & 1))
            prctl(PR_CAPBSET_DROP, capability);
    }
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { kept, kept } };
    must(syscall(SYS_capset, &header, sets) == 0, "give up privileges");
}

/* Root makes the namespace before it changes user. A namespace's maker has every right in it, and
 * workloads are that same other user. */
static void enter_user_namespace(void)
{
    if (geteuid() == 0)
        leave_root();
    must(unshare(CLONE_NEWUSER) == 0, "make a user namespace");
    pass_turn(CALLER_FD);
    await_turn(CALLER_FD);
    must(setgid(0) == 0 && setuid(0) == 0, "change user");
    prctl(PR_SET_DUMPABLE, 1);
    shed_capabilities();
}

/* This process stays on the host's network, where pasta has to start. */
static void make_namespace(void)
{
    int status;
    pid_t pid = fork_into(NULL, CLONE_NEWNET | CLONE_FILES);
    if (pid == 0) {
        write_setting("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
        write_setting("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
        _exit(open("/proc/self/ns/net", O_RDONLY) == NAMESPACE_FD ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    must(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0, "make a network namespace");
}

/* What pasta says later is dropped, since a workload could make it say any amount. */
static _Noreturn void keep_network(FILE *pasta, int news)
{
    for (;;) {
        char dropped[PIPE_BUF];
        struct pollfd watched[] = { { news, POLLIN }, { fileno(pasta), POLLIN } };
        poll(watched, 2, -1);
        if (watched[1].revents && read(watched[1].fd, dropped, sizeof dropped) == 0) {
            fclose(pasta);
            wait(NULL);
            sleep(RESTART_S);
            firewall_update(NAMESPACE_FD);
            pasta = start_pasta();
        } else if (watched[0].revents) {
            firewall_update(NAMESPACE_FD);
        }
    }
}

static _Noreturn void become_keeper(int caller, int ready)
{
    prctl(PR_SET_NAME, KEEPER_NAME); /* so that nobody takes it for the shim */
    strncpy(program_invocation_name, KEEPER_NAME, strlen(program_invocation_name));
    dup2(caller, CALLER_FD);
    dup2(ready, READY_FD);
    closefrom(NAMESPACE_FD);
    enter_user_namespace();
    make_namespace();
    pass_turn(CALLER_FD);

    FILE *pasta = start_pasta();
    int news = firewall_watch_host();
    firewall_update(NAMESPACE_FD);
    await_pasta(pasta);
    pass_turn(READY_FD);
    keep_network(pasta, news);
}

void network_enter(int ready)
{
    int ends[2];
    pid_t keeper = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    must(keeper >= 0, "set up the network");
    if (keeper == 0)
        become_keeper(ends[1], ready);
    close(ends[1]);
    close(ready);

    await_turn(ends[0]);
    map_ids(keeper, 0, 0, spec_number("network_user", geteuid()),
            spec_number("network_user", getegid()));
    pass_turn(ends[0]);
    await_turn(ends[0]);
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", keeper, NAMESPACE_FD);
    int namespace = open(path, O_RDONLY | O_CLOEXEC);
    must(namespace >= 0 && setns(namespace, CLONE_NEWNET) == 0, "enter the private network");
    close(namespace);
    close(ends[0]);
}
