/* PostgreSQL's own programs: finding them, and running them on a cluster. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A program inherits its cluster's directory under this name. That reaches it below a parent which
 * the program's user may not enter, such as /root, and is short enough for a socket. */
#define INHERITED_CLUSTER_PATH "/proc/self/fd/3"

/* What a program runs on, and as whom. */
struct cluster {
    int major; /* 0 for one that has only just been made */
    char *bin_dir;
    char *path; /* as the program must spell it */
    int fd;     /* locked, so the lock stands until the last process that inherited it has gone */
    uid_t uid;
    gid_t gid;
};

/* The directory of the programs of this major version or, given 0, of any that is new enough: those
 * on PATH, or else Debian's newest. NULL and *error if none is installed. */
char *postgres_find(int major, char **error);

/* The directory of the newest programs installed, if they are of a later major version than this.
 * Otherwise NULL and *error. */
char *postgres_find_newer(int major, char **error);

/* Starts argv, whose first word is a name in bin_dir, in a session of its own so that Ctrl-C does
 * not reach it. It gets SIGINT if this process dies. Gives its pid, or 0 and *error. */
pid_t postgres_spawn(const struct cluster *cluster, const char *const *argv, int input_fd,
                     int output_fd, char **error);

/* Runs argv to its end on the given input. If it fails, *error holds what it printed. */
bool postgres_run(const struct cluster *cluster, const char *const *argv, const char *input,
                  char **error);

/* The same, on the contents of a file, from where its descriptor stands. */
bool postgres_run_on_file(const struct cluster *cluster, const char *const *argv, int input_fd,
                          char **error);
