/* tenure-agent, the program that speaks for one host. This file does what must come before any
 * thread: it reads the settings and templates, locks the state directory, tries out the driver,
 * and gets the host's bearer token. Then it hands over to the event loop in agent.c. */
#include "agent/agent.h"
#include "agent/drivers/template.h"
#include "agent/leave.h"
#include "agent/link/credential.h"
#include "base/log.h"
#include "base/settings.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

enum { DESCRIPTORS_WANTED = 65536, JOIN_RETRY_S = 1 };

/* One for each sandbox, and three for each exec. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < DESCRIPTORS_WANTED) {
        limit.rlim_cur = MIN(limit.rlim_max, DESCRIPTORS_WANTED);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Each of these gives the exit status, and sets the error unless that is success. */

/* Leaves *own NULL if it is worth trying again. */
static int find_own_token(const struct agent_setup *setup, char **own, GError **error)
{
    g_autofree char *token = credential_read(setup->options, setup->state, error);
    struct tenure_client *client = token ? credential_connect(setup->options, token, error) : NULL;
    if (!client)
        return EXIT_MISUSE;
    if (credential_must_join(token)) {
        /* A controller that is down must not hold up the machine's boot. */
        sd_notify(0, "READY=1\nWATCHDOG=1");
        *own = credential_join(client, setup->state, error);
    } else {
        *own = g_steal_pointer(&token);
    }
    tenure_client_free(client);
    return *error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int connect_and_serve(struct agent_setup setup, GError **error)
{
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    sigprocmask(SIG_BLOCK, &stops, NULL);
    g_autofree char *own = NULL;
    int status;
    while ((status = find_own_token(&setup, &own, error)) == EXIT_SUCCESS && !own)
        if (sigtimedwait(&stops, NULL, &(struct timespec){ JOIN_RETRY_S }) > 0)
            break;
    if (!own)
        return status;
    sigprocmask(SIG_UNBLOCK, &stops, NULL);

    const struct agent_options *options = setup.options;
    setup.endpoint = (struct tenure_endpoint){ options->controller, own, options->ca_file };
    return agent_run(&setup);
}

static int serve(const struct agent_options *options, GError **error)
{
    json_auto_t *faults = json_object();
    g_autoptr(GHashTable) templates = templates_read(options->templates, faults, error);
    if (!templates)
        return EXIT_MISUSE;

    struct state_dir state;
    struct driver driver = { 0 };
    int status = EXIT_FAILURE;
    if (state_open(&state, options->state_dir, options->id, error) &&
        driver_open(&driver, options, &state, error))
        status = connect_and_serve(
            (struct agent_setup){ options, &state, &driver, templates, faults }, error);
    else if (state.id && options->id && !g_str_equal(state.id, options->id))
        status = EXIT_MISUSE; /* a restart would not help */
    driver_close(&driver);
    state_close(&state);
    return status;
}

int main(int argc, char **argv)
{
    struct agent_options options;
    agent_options_load(&options, argc, argv);
    log_set_level(options.log_level);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    raise_descriptor_limit();

    g_autoptr(GError) error = NULL;
    int status = options.leave ? leave_fleet(&options, &error) : serve(&options, &error);
    if (error)
        warnx("%s", error->message);
    agent_options_free(&options);
    return status;
}
