/* The load generator: `load --help`. It reaches only 127.0.0.1, and reports in lines of JSON. */
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>

#include "agent.h"
#include "creator.h"
#include "load.h"

enum { SPARE_DESCRIPTORS = 16, EXIT_MISUSE = 2 };

static const struct load {
    const char *name;
    const struct workload *workload; /* NULL for the fleet, which is no flood */
} loads[] = {
    { "fleet", NULL },        { "renew", &renew_workload },     { "post", &post_workload },
    { "get", &get_workload }, { "kubelet", &kubelet_workload }, { "script", &script_workload },
};

static struct options options = {
    .connections = 64,
    .hosts = 1000,
    .copies = 20,
    .seconds = 10,
    .expect = 200,
};
static int port;
static char *ca_file, *lines_file;

static const GOptionEntry flags[] = {
    { "port", 0, 0, G_OPTION_ARG_INT, &port, "The server's port on 127.0.0.1" },
    { "ca-file", 0, 0, G_OPTION_ARG_FILENAME, &ca_file, "Speak TLS, and trust this certificate" },
    { "connections", 0, 0, G_OPTION_ARG_INT, &options.connections, "Shared by the hosts (64)" },
    { "hosts", 0, 0, G_OPTION_ARG_INT, &options.hosts, "How many hosts or keys (1000)" },
    { "polls", 0, 0, G_OPTION_ARG_INT, &options.polls, "fleet: hosts that poll for work (0)" },
    { "agents", 0, 0, G_OPTION_ARG_NONE, &options.agents, "fleet: each host as tenure-agent" },
    { "first", 0, 0, G_OPTION_ARG_INT, &options.first, "fleet: the first agent's number (0)" },
    { "creates", 0, 0, G_OPTION_ARG_INT, &options.creates, "fleet: a client's, each second (0)" },
    { "inventories", 0, 0, G_OPTION_ARG_INT, &options.inventories, "fleet: hosts with one (0)" },
    { "copies", 0, 0, G_OPTION_ARG_INT, &options.copies, "fleet: in each inventory (20)" },
    { "seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "How long a flood lasts (10)" },
    { "count", 0, 0, G_OPTION_ARG_INT, &options.count, "End a flood after so many instead" },
    { "warm-up", 0, 0, G_OPTION_ARG_INT, &options.warm_up, "Successes to leave uncounted (0)" },
    { "path", 0, 0, G_OPTION_ARG_FILENAME, &options.path, "post, get: where to" },
    { "body", 0, 0, G_OPTION_ARG_FILENAME, &options.body, "post: what; {n} is the key's number" },
    { "lines", 0, 0, G_OPTION_ARG_FILENAME, &lines_file,
      "A file. script: its requests; fleet: each host's offer, as members of a heartbeat" },
    { "expect", 0, 0, G_OPTION_ARG_INT, &options.expect, "post, get: the good status (200)" },
    { "code", 0, 0, G_OPTION_ARG_FILENAME, &options.code, "post: and the good error code" },
    { NULL },
};

static const struct load *find_load(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(loads); i++) {
        if (strcmp(loads[i].name, name) == 0)
            return &loads[i];
    }
    return NULL;
}

static bool take_descriptors(rlim_t wanted)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && wanted <= limit.rlim_max;
}

static GPtrArray *read_lines(const char *path)
{
    static char *whole;
    if (!g_file_get_contents(path, &whole, NULL, NULL))
        return NULL;
    GPtrArray *lines = g_ptr_array_new();
    for (char *text = whole; text && *text;)
        g_ptr_array_add(lines, strsep(&text, "\n"));
    return lines;
}

static const char *find_misuse(const struct load *load)
{
    if (!load)
        return "name one load: fleet, renew, post, get, kubelet or script";
    if (port < 1 || port > UINT16_MAX)
        return "--port must be from 1 to 65535";
    if (options.hosts < 1 || options.connections < 1 || options.count < 0)
        return "--hosts, --connections and --count must be positive";
    if (options.polls < 0 || options.polls > options.hosts)
        return "--polls must be from 0 to --hosts";
    if (options.inventories < 0 || options.inventories > options.hosts || options.copies < 1)
        return "--inventories must be from 0 to --hosts, and --copies positive";
    if (options.creates < 0 || (options.creates && !options.polls && !options.agents))
        return "--creates cannot be negative, and needs --polls or --agents";
    if (options.agents && (options.polls || options.inventories || lines_file))
        return "--agents cannot go with --polls, --inventories or --lines";
    if (options.first < 0 || options.first > INT_MAX - options.hosts ||
        (options.first && !options.agents))
        return "--first must be a host's number, and needs --agents";
    if (load->workload == &get_workload && !options.path)
        return "get needs --path";
    if (load->workload == &post_workload && !(options.path && options.body))
        return "post needs --path and --body";
    if (load->workload == &script_workload && !lines_file)
        return "script needs --lines";
    if (lines_file && !(options.lines = read_lines(lines_file)))
        return "--lines cannot be read";
    if (lines_file && options.lines->len < (unsigned)options.hosts)
        return "--lines needs a line for each of --hosts";
    if (!take_descriptors((rlim_t)options.connections + (rlim_t)options.polls +
                          (rlim_t)options.inventories +
                          (options.agents ? (rlim_t)options.hosts * AGENT_CONNECTIONS : 0) +
                          (options.creates ? CREATOR_CONNECTIONS : 0) + SPARE_DESCRIPTORS))
        return "--connections, --polls, --inventories and --agents need more descriptors than "
               "`ulimit -Hn` allows";
    return NULL;
}

static SSL_CTX *trust(const char *certificate)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    /* What stock clients offer first. Left to the system's preference, a handshake's cost would
     * differ severalfold from one machine to the next. */
    SSL_CTX_set1_groups_list(tls, "X25519");
    SSL_CTX_set_read_ahead(tls, 1);
    if (options.agents) /* or each quiet connection would keep 34 kB */
        SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    if (SSL_CTX_load_verify_file(tls, certificate) != 1)
        g_clear_pointer(&tls, SSL_CTX_free);
    return tls;
}

/* A create is timed from when it fell due, so a coarse timer's lateness would count against it. */
static struct event_base *new_base(void)
{
    struct event_config *config = event_config_new();
    if (options.creates)
        event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static int refuse(const char *misuse)
{
    g_printerr("load: %s\n", misuse);
    return EXIT_MISUSE;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) parser = g_option_context_new("fleet|renew|post|get|kubelet|script");
    g_option_context_set_summary(parser, "A bearer token is read from LOAD_TOKEN.");
    g_option_context_add_main_entries(parser, flags, NULL);
    if (!g_option_context_parse(parser, &argc, &argv, &error))
        return refuse(error->message);
    const struct load *load = argc == 2 ? find_load(argv[1]) : NULL;
    const char *misuse = find_misuse(load);
    if (misuse)
        return refuse(misuse);
    SSL_CTX *tls = ca_file ? trust(ca_file) : NULL;
    if (ca_file && !tls)
        return refuse("--ca-file holds no certificate");

    const char *token = g_getenv("LOAD_TOKEN");
    signal(SIGPIPE, SIG_IGN);
    struct target target = { new_base(), port, tls, token && *token ? token : NULL };
    if (load->workload)
        flood_run(&target, &options, load->workload);
    else
        fleet_run(&target, &options);
    event_base_free(target.base);
    SSL_CTX_free(tls);
    return 0;
}
