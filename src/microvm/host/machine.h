/* Starts qemu, either to boot a kernel and save it as a snapshot, or to restore that snapshot as a
 * sandbox. Both need the same virtual hardware, which is why they are together. A machine is the
 * qemu process and the thread that serves its link. Both last until this process exits, and it
 * exits if qemu does. One machine a process, in the current directory. Failures exit. */
#pragma once

#include <stdbool.h>

/* A snapshot can only be restored with the settings that it was made with. */
struct machine_settings {
    const char *accelerator;
    unsigned memory_mb;
    unsigned cpus;
    bool has_network; /* this one may differ from the snapshot's */
};

/* Boots a kernel. Its memory is the file `memory`. */
void machine_boot(const struct machine_settings *settings, const char *kernel, const char *initrd);

/* Stops a booted machine and writes the rest of its snapshot to the file `devices`. */
void machine_save(void);

/* Resumes the snapshot in that directory. Pages load when touched, and writes stay private. */
void machine_restore(const struct machine_settings *settings, const char *snapshot);

/* Kills qemu, waits until its memory is free, and exits. */
_Noreturn void machine_exit(int exit_code);
