#include "stream/sealed.h"

#include "stream/frame_io.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SEALS = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL, RUNNABLE_MODE = 0555 };

int sealed_program_new(GBytes *program)
{
    int fd = memfd_create("tenure-helper", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || (write_all(fd, g_bytes_get_data(program, NULL), g_bytes_get_size(program)) &&
                   fcntl(fd, F_ADD_SEALS, SEALS) == 0))
        return fd;
    close(fd);
    return -1;
}

int sealed_program_prepare(int fd)
{
    if (fd >= 0)
        fchmod(fd, RUNNABLE_MODE);
    return fd;
}
