/* Preloaded into a program, this answers name lookups without asking any server: "hung.test" never
 * comes back, and every other name is the loopback address. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

typedef int lookup_fn(const char *, const char *, const struct addrinfo *, struct addrinfo **);

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    while (name && strcmp(name, "hung.test") == 0)
        pause();
    lookup_fn *real_lookup = (lookup_fn *)dlsym(RTLD_NEXT, "getaddrinfo");
    return real_lookup("127.0.0.1", service, hints, found);
}
