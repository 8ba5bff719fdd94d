/* The spec is all that a shim knows of its sandbox. The agent writes it, and the shim and the
 * sandbox's init read it, with no need of a JSON parser. It is "key=value" entries, each ending in
 * a NUL, in a file in memory. A sandbox's variables may be secret, so they are neither arguments
 * nor on disk.
 *
 *     isolation            bubblewrap, namespace or none
 *     wrapper...           bubblewrap: its command line, up to and including the init program
 *     hide...              namespace: paths to cover
 *     cgroup, shim_cgroup  directories for the sandbox and for the shim, if any
 *     workdir, uid, env... for every process; no uid keeps the agent's
 *     request_env          the request's own variables, as JSON, which the shim only gives back
 *     seccomp              a filter for every process: its instructions, in hexadecimal
 *     work                 the copy's writable directory, on the host
 *     disk_mb, mke2fs, disk_service, fuse2fs   a disk to cover that with, and how; see disk.h
 *     rootfs, shim         a tree to make the root of, and this program's path; see root.h
 *     root_owner           with rootfs: the user to become; none keeps the agent's
 *     hosts, resolver      with rootfs: the text of /etc/hosts and /etc/resolv.conf
 *     fuse_overlayfs       with rootfs: the program to join the layers, if the kernel cannot
 *     pasta, nft           present for a private network; see network.h
 *     pasta_seccomp        a filter for pasta
 *     network_user, network_allow   who pasta is, and the private ranges that may be reached
 *     keep_files_ms        how long to keep the files after the end; see keeping.h
 *     arg...               the main process; none to idle
 *     restart              on_failure or always; see restart.h
 *     stop_grace_ms        how long the main process has after SIGTERM; none to kill it at once
 *     ready                present if the main process says on descriptor 3 when it runs
 *     exec, freeze, thaw, stop   a template's hooks
 *     helper               with hooks: the shell line that runs tenure-helper inside, if any
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Maps the spec until another is loaded. */
bool spec_load(int fd);

/* The first value, or NULL. */
const char *spec_text(const char *key);
int64_t spec_number(const char *key, int64_t fallback);

/* Every value and then two NULLs, so that one can be added; for a child that is about to exec.
 * Exits if there is no memory. */
char **spec_list(const char *key);
