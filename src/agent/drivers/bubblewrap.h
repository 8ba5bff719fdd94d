/* Writes the arguments of bwrap, which gives a sandbox its own namespaces and its own view of
 * the files: the system's directories read-only, the agent's secrets covered, and one writable
 * working directory; or else a root of its own. Nothing is run here. The shim does that, from the
 * spec. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Inside a sandbox. */
#define BUBBLEWRAP_WORKDIR "/workspace"

/* Who the workload is when the agent is root: root without capabilities still owns the system. */
enum { BUBBLEWRAP_UID = 65534 };

struct bubblewrap_options {
    const char *bwrap, *shim;
    const GPtrArray *hidden; /* resolved paths */
    const char *workdir;     /* on the host */
    const char *hostname;
    int64_t memory_mb;
    bool network;         /* keep the one that bwrap starts in: the host's, or a private one */
    const char *resolver; /* a file to show in place of the host's resolv.conf, or NULL */
    bool own_root;        /* show what shim/root.h has laid out, and nothing of the host */
};

/* The whole argv. Its last two words run the shim, inside the sandbox, with `argument`. */
GStrv bubblewrap_arguments(const struct bubblewrap_options *options, const char *argument);
