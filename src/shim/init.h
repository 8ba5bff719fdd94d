/* The first process inside a sandbox. It starts the main process and each exec, and writes the log,
 * so that all of that is charged to the sandbox and none of it can delay the shim. It enforces
 * nothing. */
#pragma once

/* Serves the shim on SHIM_SOCKET_FD until the main process ends or the shim is gone. */
_Noreturn void init_run(void);
