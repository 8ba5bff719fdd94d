#include "agent/drivers/seccomp.h"

#include "shim/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

// clang-format off
static const char *const forbidden[] = {
    "setns", "mount", "umount2", "pivot_root", "open_tree", "move_mount", "mount_setattr",
    "fsopen", "fsconfig", "fsmount", "fspick", "open_by_handle_at", "quotactl", "quotactl_fd",
    "bpf", "perf_event_open", "userfaultfd", "fanotify_init", "add_key", "request_key", "keyctl",
    "syslog", "acct", "swapon", "swapoff", "reboot", "kexec_load", "kexec_file_load",
    "init_module", "finit_module", "delete_module", "iopl", "ioperm", "modify_ldt", "uselib",
    NULL,
};

/* These take their arguments in memory, where a filter cannot look. Programs that are told that
 * there is no such call use an older one. */
static const char *const absent[] = {
    "clone3", "io_uring_setup", "io_uring_enter", "io_uring_register", NULL,
};
// clang-format on

static bool refuse_all(scmp_filter_ctx filter, const char *const *names, int error)
{
    bool added = true;
    for (; *names; names++)
        added &= seccomp_rule_add(filter, SCMP_ACT_ERRNO(error),
                                  seccomp_syscall_resolve_name(*names), 0) == 0;
    return added;
}

static bool refuse_if(scmp_filter_ctx filter, int call, int error, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(error), call, 1, &condition) == 0;
}

/* Every other kind of namespace takes a capability. */
static bool refuse_user_namespaces(scmp_filter_ctx filter)
{
    unsigned flags_at = seccomp_arch_native() == SCMP_ARCH_S390X;
    return refuse_if(filter, SCMP_SYS(unshare), EPERM,
                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)) &&
           refuse_if(filter, SCMP_SYS(clone), EPERM,
                     SCMP_CMP(flags_at, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
}

/* Some families, such as vsock, pay no heed to network namespaces. */
static bool refuse_rare_sockets(scmp_filter_ctx filter, int call)
{
    bool added = refuse_if(filter, call, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (int family = AF_INET + 1; family < AF_NETLINK; family++) {
        if (family != AF_INET6)
            added &= refuse_if(filter, call, EAFNOSUPPORT, SCMP_A0(SCMP_CMP_EQ, family));
    }
    return added;
}

static char *export_digits(scmp_filter_ctx filter)
{
    int fd = memfd_create("seccomp", MFD_CLOEXEC);
    bool exported = fd >= 0 && seccomp_export_bpf(filter, fd) == 0;
    size_t size = exported ? lseek(fd, 0, SEEK_END) : 0;
    g_autofree guchar *bytes = g_malloc(size);
    exported = exported && pread(fd, bytes, size, 0) == (ssize_t)size;
    close_fd(&fd);
    GString *digits = g_string_new(NULL);
    for (size_t i = 0; exported && i < size; i++)
        g_string_append_printf(digits, "%02x", bytes[i]);
    return g_string_free(digits, !exported);
}

char *seccomp_compile(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool built =
        filter && seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) == 0 &&
        refuse_all(filter, forbidden, EPERM) && refuse_all(filter, absent, ENOSYS) &&
        refuse_user_namespaces(filter) && refuse_rare_sockets(filter, SCMP_SYS(socket)) &&
        refuse_rare_sockets(filter, SCMP_SYS(socketpair)) &&
        refuse_if(filter, SCMP_SYS(ioctl), EPERM, SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, TIOCSTI));
    char *digits = built ? export_digits(filter) : NULL;
    seccomp_release(filter);
    return digits;
}

char *seccomp_compile_for_pasta(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool built = filter && seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(fcntl), 2,
                                            SCMP_A1(SCMP_CMP_EQ, F_SETPIPE_SZ),
                                            SCMP_A2(SCMP_CMP_GT, sysconf(_SC_PAGESIZE))) == 0;
    char *digits = built ? export_digits(filter) : NULL;
    seccomp_release(filter);
    return digits;
}
