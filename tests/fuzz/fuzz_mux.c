/* What a microVM's guest can write to its serial port. The host must open nothing for it. */
#include <sys/socket.h>

#include "fuzz.h"
#include "microvm/wire/mux.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int link[2];
    char answer;
    g_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
    g_assert(write(link[1], data, size) == (ssize_t)size && shutdown(link[1], SHUT_WR) == 0);
    mux_run(link[0], -1, NULL);
    g_assert(recv(link[1], &answer, 1, MSG_DONTWAIT) < 0);
    close(link[0]);
    close(link[1]);
    return 0;
}
