/* Preloaded into a program, this answers name lookups without asking any server: "hung.test" never
 * comes back, "moving.test" is the loopback address that the link $MOVING_ADDRESS points to, and
 * every other name is 127.0.0.1. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int lookup_fn(const char *, const char *, const struct addrinfo *, struct addrinfo **);

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    while (name && strcmp(name, "hung.test") == 0)
        pause();
    char moved[sizeof "127.255.255.255"] = "";
    const char *link = getenv("MOVING_ADDRESS");
    bool moving = link && name && strcmp(name, "moving.test") == 0 &&
                  readlink(link, moved, sizeof moved - 1) > 0;
    lookup_fn *real_lookup = (lookup_fn *)dlsym(RTLD_NEXT, "getaddrinfo");
    return real_lookup(moving ? moved : "127.0.0.1", service, hints, found);
}
