#include "cli/signals.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

volatile sig_atomic_t interruption;

static int notes[2] = { -1, -1 };

bool signal_asks_to_end(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

static void note_signal(int number)
{
    int cause = errno;
    if (signal_asks_to_end(number))
        interruption = number;
    (void)!write(notes[1], &(unsigned char){ (unsigned char)number }, 1);
    errno = cause;
}

void signals_catch_also(int number)
{
    sigaction(number, &(struct sigaction){ .sa_handler = note_signal }, NULL);
}

void signals_catch(void)
{
    if (pipe2(notes, O_CLOEXEC | O_NONBLOCK) < 0)
        err(EXIT_FAILURE, "cannot make a pipe");
    signal(SIGPIPE, SIG_IGN);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction before;
        if (signal_asks_to_end(number) && sigaction(number, NULL, &before) == 0 &&
            (number != SIGHUP || before.sa_handler != SIG_IGN))
            signals_catch_also(number);
    }
}

int signals_fd(void)
{
    return notes[0];
}

int signals_take(void)
{
    unsigned char number;
    return read(notes[0], &number, 1) == 1 ? number : 0;
}
