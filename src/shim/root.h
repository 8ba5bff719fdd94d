/* A root of the sandbox's own: the template's tree, which is shared and never written, under a
 * layer in the copy's working directory that takes every change. Nothing is copied, so the tree's
 * size does not matter.
 *
 * The workload owns all of it, as root of a user namespace that holds one real user. Under an agent
 * that is root, that user is `nobody`, who cannot reach the state directory. So what bubblewrap
 * needs is laid out under /tmp, in a mount namespace that only it sees. */
#pragma once

#define ROOT_STAGE "/tmp"
#define ROOT_MOUNTED ROOT_STAGE "/root"
#define ROOT_SHIM ROOT_STAGE "/shim"

/* Keeps `tenure template import` from removing the spec's tree, for as long as the caller lives. */
void root_hold(void);

/* Mounts the spec's root and this program at the paths above, and becomes the root's owner; or
 * exits. The caller is the first process of a PID namespace, and has a mount namespace. */
void root_mount(void);
