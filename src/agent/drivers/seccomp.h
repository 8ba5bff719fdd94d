/* The filter of system calls for workloads that are not trusted. A workload has no capability, so
 * most dangerous calls fail already. The filter takes away the ways to get some, which begin with
 * a new user namespace, and the large parts of the kernel that ordinary programs never need.
 *
 * The shim links no library, so the agent compiles the filter and each spec carries it. */
#pragma once

/* The filter's instructions in hexadecimal, for the caller to g_free; or NULL. */
char *seccomp_compile(void);

/* Likewise. pasta keeps a pool of the largest pipes that it can get, for forwarding that is not
 * used here. A few such pools use up a user's quota, and every sandbox's new pipes then shrink to
 * two pages. This filter has pasta settle for small ones. */
char *seccomp_compile_for_pasta(void);
