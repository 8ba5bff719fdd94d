/* tenure, the command line. A run has three steps: arguments.c turns the words into an
 * invocation, the subcommand's function from subcommands/table.c does the work, and this file
 * checks that the output was written. Any step may end the program early, through quit. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/help/help.h"
#include "cli/output.h"
#include "cli/remote.h"

static int dispatch(struct invocation *invocation)
{
    if (flag_given(invocation, "version"))
        say("tenure %s", TENURE_VERSION);
    else if (flag_given(invocation, "help"))
        help_print(stdout, invocation->subcommand);
    else if (invocation->subcommand)
        return invocation->subcommand->run(invocation);
    else {
        help_print(stderr, NULL);
        return EXIT_MISUSE;
    }
    return EXIT_SUCCESS;
}

/* A socket must not take the number of a stream that was left closed. These fail as that would. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    struct invocation invocation;
    invocation_parse(&invocation, argv + (argc > 0));
    int status = dispatch(&invocation);
    if (fflush(stdout) != 0 || ferror(stdout))
        quit(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
    tenure_client_free(invocation.client);
    invocation_clear(&invocation);
    return status;
}
