/* tenure dev: a whole fleet on one machine, to try Tenure out. It starts the real programs, a
 * controller on its embedded database and then three agents, waits until they are ready, and
 * prints a tour. Then it relays their logs until Ctrl-C, and stops them in the reverse order. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "cli/dev/process.h"
#include "cli/dev/walkthrough.h"
#include "cli/machine.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "embedded/embedded.h"

enum { AGENTS = 3, WATCH_MS = 25, ASK_MS = 5000, AGENTS_PATIENCE_MS = 20000, STOP_MS = 60000 };

static const char *const agent_ids[AGENTS] = { "dev-1", "dev-2", "dev-3" };

const struct flag dev_flags[] = {
    { "data-dir", FLAG_TEXT, "DIR", "Where all is kept (default: ~/.local/state/tenure-dev)",
      .variable = "TENURE_DATA_DIR" },
    { "driver", FLAG_TEXT, "bubblewrap|process",
      "The agents' driver (default: the first that works)", .variable = "TENURE_DRIVER" },
    { "templates", FLAG_TEXT, "DIR",
      "The agents' templates (default: templates beside this program)",
      .variable = "TENURE_TEMPLATES" },
    { NULL },
};

/* Passed on as typed. The controller reads its own variables, and judges the values. */
const struct flag dev_controller_flags[] = {
    { "listen", FLAG_TEXT, "HOST:PORT", "As for tenured; port 0 takes any free one" },
    { "renew-interval", FLAG_TEXT, "DURATION", "As for tenured" },
    { "lease-ttl", FLAG_TEXT, "DURATION", "As for tenured" },
    { "stale-after", FLAG_TEXT, "DURATION", "As for tenured" },
    { "reclaim-grace", FLAG_TEXT, "DURATION", "As for tenured" },
    { "claim-timeout", FLAG_TEXT, "DURATION", "As for tenured" },
    { NULL },
};

struct dev {
    struct invocation *invocation; /* its url is the controller's, once that listens */
    char *directory, *database_directory;
    struct dev_process controller, agents[AGENTS];
    int64_t stale_after_ms;
    bool port_taken, needs_token, stopping;
};

static volatile sig_atomic_t interrupted;

static void note_signal(int number)
{
    (void)number;
    interrupted = true;
}

static void read_controller_line(struct dev *dev, const char *line)
{
    static const char marker[] = "msg=listening url=";
    const char *url = strstr(line, marker);
    if (url && !flag_given(dev->invocation, "url")) {
        url += strlen(marker);
        json_object_set_new(dev->invocation->flags, "url", json_stringn(url, strcspn(url, " ")));
    }
    dev->port_taken = dev->port_taken || strstr(line, strerror(EADDRINUSE));
}

static void relay_log(struct dev *dev, struct dev_process *process)
{
    bool ended = dev_process_reap(process);
    for (char *line; (line = dev_process_relay_line(process)); g_free(line))
        if (process == &dev->controller)
            read_controller_line(dev, line);
    if (ended && (!dev->stopping || process->status != 0))
        complain("%s ended with status %d", process->name, process->status);
}

/* Lets a moment pass. False when it is time to stop. */
static bool watch_processes(struct dev *dev)
{
    g_usleep(WATCH_MS * 1000);
    relay_log(dev, &dev->controller);
    for (int i = 0; i < AGENTS; i++)
        relay_log(dev, &dev->agents[i]);
    return !interrupted && dev->controller.pid;
}

/* NULL unless the controller answers with a 2xx. */
static json_t *try_get(struct dev *dev, const char *path)
{
    struct tenure_request request = { .path = path, .timeout_ms = ASK_MS };
    g_auto(Reply) reply = { 0 };
    return tenure_client_call(remote_client(dev->invocation), &request, &reply)
               ? json_incref(reply.json)
               : NULL;
}

static bool controller_ready(struct dev *dev)
{
    if (!flag_given(dev->invocation, "url"))
        return false;
    struct tenure_request request = { .path = "/v1/fleet", .timeout_ms = ASK_MS };
    g_auto(Reply) reply = { 0 };
    bool answered = tenure_client_call(remote_client(dev->invocation), &request, &reply);
    json_t *timing = json_object_get(reply.json, "timing");
    dev->stale_after_ms = (int64_t)field_number(timing, "stale_after_ms");
    dev->needs_token = reply.status == 401;
    return answered || dev->needs_token;
}

static bool start_controller(struct dev *dev)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "tenured", "--data-dir", dev->database_directory,
                            "--shutdown-grace", "0s", NULL);
    for (const struct flag *flag = dev_controller_flags; flag->name; flag++) {
        g_autofree char *name = g_strconcat("--", flag->name, NULL);
        if (flag_given(dev->invocation, flag->name))
            g_strv_builder_add_many(builder, name, flag_text(dev->invocation, flag->name), NULL);
    }
    if (flag_given(dev->invocation, "config"))
        g_strv_builder_add_many(builder, "--config", flag_text(dev->invocation, "config"), NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    unsetenv("TENURE_DATABASE");
    dev_process_start(&dev->controller, "tenured", argv);
    unsetenv("TENURE_CONFIG");

    while (watch_processes(dev))
        if (controller_ready(dev))
            return true;
    if (dev->port_taken)
        complain("the port is taken; stop what listens there, or choose another with --listen "
                 "or TENURE_LISTEN (127.0.0.1:0 takes any free one)");
    return false;
}

static const char *choose_driver(const struct invocation *invocation)
{
    if (flag_given(invocation, "driver"))
        return flag_text(invocation, "driver");
    g_autofree char *problem = bubblewrap_problem();
    if (!problem)
        return "bubblewrap";
    complain("warning: bubblewrap cannot make namespaces here: %s", problem);
    complain(
        "warning: using --driver process, so sandboxes share this machine's files and network");
    return "process";
}

/* The file with the agent's own token, which is issued the first time that it is needed. */
static char *token_file(const struct dev *dev, const char *id)
{
    char *path = g_strdup_printf("%s/%s.token", dev->directory, id);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return path;
    g_autofree char *program = beside_program("tenure");
    const char *argv[] = { program,   "token", "create",     "--role",       "host",
                           "--agent", id,      "--data-dir", dev->directory, NULL };
    g_autofree char *token = NULL;
    GError *error = NULL;
    int status;
    if (!g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &token, NULL, &status, &error) ||
        !g_spawn_check_wait_status(status, &error) ||
        !g_file_set_contents_full(path, token, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error))
        quit(EXIT_FAILURE, "cannot give %s a token: %s", id, error->message);
    return path;
}

static void start_agent(struct dev *dev, int index, const char *driver)
{
    g_autofree char *state = g_build_filename(dev->directory, agent_ids[index], NULL);
    g_autofree char *built = beside_program("templates");
    const char *templates = flag_text(dev->invocation, "templates");
    if (!templates && g_file_test(built, G_FILE_TEST_IS_DIR))
        templates = built;

    g_autofree char *address = g_strdup_printf("127.0.0.%d", index + 1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "tenure-agent", "--id", agent_ids[index], "--state-dir", state,
                            "--controller", flag_text(dev->invocation, "url"), "--region", "dev",
                            "--driver", driver, "--advertise-address", address, "--shutdown-grace",
                            "1s", NULL);
    g_autofree char *token = dev->needs_token ? token_file(dev, agent_ids[index]) : NULL;
    if (token)
        g_strv_builder_add_many(builder, "--token-file", token, NULL);
    if (templates)
        g_strv_builder_add_many(builder, "--templates", templates, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    dev_process_start(&dev->agents[index], agent_ids[index], argv);
}

static bool agent_ready(struct dev *dev, int index)
{
    g_autofree char *path = host_path(agent_ids[index], "");
    json_auto_t *host = try_get(dev, path);
    return host && !field_flag(host, "stale") &&
           (!field_flag(host, "fenced") || field_flag(host, "barred"));
}

static bool start_agents(struct dev *dev)
{
    const char *driver = choose_driver(dev->invocation);
    for (int i = 0; i < AGENTS; i++)
        start_agent(dev, i, driver);

    int64_t until_ms = tenure_now_ms() + AGENTS_PATIENCE_MS;
    for (int i = 0; i < AGENTS && !dev->needs_token; i++) {
        while (!agent_ready(dev, i)) {
            if (!watch_processes(dev) || !dev->agents[i].pid)
                return false;
            if (tenure_now_ms() > until_ms) {
                complain("%s holds no lease yet; after a reboot, that takes one TTL", agent_ids[i]);
                break;
            }
        }
    }
    return true;
}

static void welcome(struct dev *dev)
{
    const char *url = flag_text(dev->invocation, "url");
    g_autofree char *conninfo = embedded_conninfo(dev->database_directory);
    g_autofree char *tour = walkthrough(url, conninfo, dev->stale_after_ms);
    json_auto_t *facts = json_pack("{ss ss}", "url", url, "database", conninfo);
    watch_processes(dev);

    if (dev->invocation->json) {
        print_json_line(facts);
    } else {
        printf("\nTenure is running at %s with %d agents, and keeps its data in %s.\n", url, AGENTS,
               dev->directory);
        if (dev->needs_token)
            puts("This database has tokens, so every request needs one; the agents have theirs.");
        else
            printf("A host is stale after %s of silence. Paste these into another terminal:\n\n%s",
                   DURATION_TEXT(dev->stale_after_ms), tour);
        puts("\nCtrl-C stops it.");
    }
    fflush(stdout);
}

static void stop(struct dev *dev, struct dev_process *processes, int count)
{
    int64_t until_ms = tenure_now_ms() + STOP_MS;
    for (int i = 0; i < count; i++)
        dev_process_signal(&processes[i], SIGTERM);
    for (int i = 0; i < count; i++) {
        while (processes[i].pid) {
            watch_processes(dev);
            if (tenure_now_ms() > until_ms)
                dev_process_signal(&processes[i], SIGKILL);
        }
    }
}

/* The agents go first, while there is a controller to take back their leases. */
static void shut_down(struct dev *dev)
{
    dev->stopping = true;
    json_auto_t *fleet =
        dev->agents[0].log && dev->controller.pid ? try_get(dev, "/v1/fleet") : NULL;
    json_t *sandboxes = json_object_get(fleet, "sandboxes");
    double left = field_number(sandboxes, "running") + field_number(sandboxes, "paused");
    stop(dev, dev->agents, AGENTS);
    stop(dev, &dev->controller, 1);
    if (left > 0)
        complain("sandboxes outlive their agents: %.0f will be picked up at the next start", left);
}

static int serve(struct dev *dev)
{
    if (start_controller(dev) && start_agents(dev)) {
        welcome(dev);
        while (watch_processes(dev))
            continue;
    }
    bool asked = interrupted;
    shut_down(dev);

    bool misused = dev->controller.status == EXIT_MISUSE;
    for (int i = 0; i < AGENTS; i++)
        misused = misused || dev->agents[i].status == EXIT_MISUSE;
    if (asked)
        return dev->controller.status == EXIT_FAILURE ? EXIT_FAILURE : EXIT_SUCCESS;
    return misused ? EXIT_MISUSE : EXIT_FAILURE;
}

int dev_main(struct invocation *invocation)
{
    g_autofree char *by_default = dev_default_dir();
    const char *named = flag_text(invocation, "data-dir");
    g_autofree char *directory = g_canonicalize_filename(named ? named : by_default, NULL);
    g_autofree char *database_directory = dev_database_dir(directory);
    struct dev dev = { invocation, directory, database_directory };
    /* These are about some other controller. */
    json_object_del(invocation->flags, "url");
    json_object_del(invocation->flags, "token-file");
    unsetenv("TENURE_TOKEN");
    unsetenv("TENURE_TOKEN_FILE");

    signal(SIGINT, note_signal);
    signal(SIGTERM, note_signal);
    if (signal(SIGHUP, note_signal) == SIG_IGN) /* nohup */
        signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    int status = serve(&dev);
    dev_process_clear(&dev.controller);
    for (int i = 0; i < AGENTS; i++)
        dev_process_clear(&dev.agents[i]);
    return status;
}
