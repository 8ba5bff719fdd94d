#include "agent/options.h"

#include "base/id.h"
#include "base/log.h"
#include "base/settings.h"

#include <arpa/inet.h>
#include <err.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIELD(name) offsetof(struct agent_options, name)

static const char *const driver_names[] = { "bubblewrap", "process", NULL };

static const struct setting settings[] = {
    { "controller", SETTING_TEXT, FIELD(controller), "URL[,URL...]", "http://127.0.0.1:7420",
      "the controllers to try, in order" },
    { "id", SETTING_TEXT, FIELD(id), "ID", NULL,
      "this host's id (default: the id that the state directory keeps, else the host name)" },
    { "state-dir", SETTING_TEXT, FIELD(state_dir), "DIR", NULL,
      "where sandboxes are kept (default: ~/.local/state/tenure/agents/ID)" },
    { "region", SETTING_TEXT, FIELD(region), "NAME", NULL, "the region that this host is in" },
    { "cpu", SETTING_NUMBER, FIELD(cpu), "N", NULL, "CPUs to offer (default: the machine's)", 0.001,
      1e6 },
    { "memory-mb", SETTING_INTEGER, FIELD(memory_mb), "N", NULL,
      "memory to offer (default: the machine's)", 1, 1e9 },
    { "disk-mb", SETTING_INTEGER, FIELD(disk_mb), "N", NULL,
      "disk to offer (default: the size of the state directory's file system)", 0, 1e9 },
    { "disk-socket", SETTING_TEXT, FIELD(disk_socket), "PATH", NULL,
      "the service that makes disks for an agent that is not root; without it, FUSE does" },
    { "net-slots", SETTING_INTEGER, FIELD(net_slots), "N", "16384",
      "network slots to offer; each sandbox takes one", 0, 1e6 },
    { "driver", SETTING_CHOICE, FIELD(driver), "NAME", "bubblewrap",
      "how sandboxes are isolated; process shares the host's files and network",
      .choices = driver_names },
    { "templates", SETTING_TEXT, FIELD(templates), "DIR", NULL, "a directory of NAME.conf files" },
    { "network-allow", SETTING_LIST, FIELD(network_allow), "CIDR", NULL,
      "a private or link-local IPv4 range that private networks may reach" },
    { "advertise-address", SETTING_TEXT, FIELD(advertise_address), "IP", NULL,
      "the address of this host on which to publish sandboxes' ports (default: publish none)" },
    { "port-range", SETTING_TEXT, FIELD(port_range), "FIRST-LAST", "20000-29999",
      "the ports of that address to give out" },
    { "port-rest", SETTING_DURATION, FIELD(port_rest_ms), "DURATION", "10m",
      "how long a port that a sandbox has left is given to no other", 2000, 86400000 },
    { "unlist-delay", SETTING_DURATION, FIELD(unlist_delay_ms), "DURATION", "5s",
      "how long a serving copy runs on once it is unlisted for a stop, for balancers to notice", 0,
      600000 },
    { "shutdown-grace", SETTING_DURATION, FIELD(shutdown_grace_ms), "DURATION", "30s",
      "how long commands have to finish after SIGTERM; a second signal ends the wait", 0,
      86400000 },
    { "cgroup", SETTING_TEXT, FIELD(cgroup), "DIR", NULL,
      "a delegated cgroup v2 directory, in which to enforce CPU and memory limits" },
    { "label", SETTING_LIST, FIELD(labels), "K=V", NULL, "a label that requests can ask for" },
    { "resource", SETTING_LIST, FIELD(resources), "NAME=N", NULL,
      "a counted resource to offer, such as gpu=2" },
    { "stream-memory", SETTING_SWITCH, FIELD(stream_memory), NULL, NULL,
      "say that this host loads a snapshot's memory on demand" },
    { "token-file", SETTING_TEXT, FIELD(token_file), "FILE", NULL,
      "holds this host's token, or a join token; read again if refused, and on SIGHUP" },
    { "ca-file", SETTING_TEXT, FIELD(ca_file), "FILE", NULL,
      "the authorities to trust, instead of the system's" },
    { "leave", SETTING_SWITCH, FIELD(leave), NULL, NULL,
      "drain this host, stop its running agent, and take it out of the fleet" },
    { "leave-deadline", SETTING_DURATION, FIELD(leave_deadline_ms), "DURATION", NULL,
      "with --leave, stop the sandboxes that remain after this long (default: stop none)", 0,
      604800000, .needs = "leave" },
    { "leave-timeout", SETTING_DURATION, FIELD(leave_timeout_ms), "DURATION", "5m",
      "how long --leave waits for sandboxes to go, beyond any deadline", 0, 604800000,
      .needs = "leave" },
    { "log-level", SETTING_CHOICE, FIELD(log_level), "LEVEL", "info", "the least that is logged",
      .choices = log_level_names },
    { NULL },
};

static const struct program program = {
    "tenure-agent",
    "Holds this host's lease and supervises its sandboxes.",
    settings,
};

static json_t *parse_count(const char *text)
{
    gint64 count;
    return g_ascii_string_to_signed(text, 10, 0, G_MAXINT32, &count, NULL) ? json_integer(count)
                                                                           : NULL;
}

static json_t *parse_pairs(char **pairs, json_t *parse_value(const char *), const char *form)
{
    json_t *object = json_object();
    for (; pairs && *pairs; pairs++) {
        g_auto(GStrv) halves = g_strsplit(*pairs, "=", 2);
        if (g_strv_length(halves) != 2 || !*g_strstrip(halves[0]) ||
            json_object_set_new(object, halves[0], parse_value(g_strstrip(halves[1]))) < 0)
            errx(EXIT_MISUSE, "%s, not \"%s\"", form, *pairs);
    }
    return object;
}

static json_t *make_offer(const struct agent_options *options)
{
    json_t *labels = parse_pairs(options->labels, json_string, "--label takes KEY=VALUE");
    json_t *resources =
        parse_pairs(options->resources, parse_count, "--resource takes NAME=N with a whole N");
    json_t *offer =
        json_pack("{sf sI sI ss* sb so so}", "cpu_total", options->cpu, "memory_mb_total",
                  (json_int_t)options->memory_mb, "net_slots_total", (json_int_t)options->net_slots,
                  "region", options->region, "stream_memory", options->stream_memory, "labels",
                  labels, "resources", resources);
    if (!offer)
        errx(EXIT_MISUSE, "--region must be UTF-8 text");
    return offer;
}

static void append_range(GString *ranges, const char *text)
{
    enum { ADDRESS_BITS = 32 };
    g_auto(GStrv) halves = g_strsplit(text, "/", 2);
    struct in_addr address;
    guint64 bits = ADDRESS_BITS;
    if (inet_pton(AF_INET, halves[0], &address) != 1 ||
        (halves[1] && !g_ascii_string_to_unsigned(halves[1], 10, 0, ADDRESS_BITS, &bits, NULL)))
        errx(EXIT_MISUSE, "--network-allow takes an IPv4 range such as 10.1.0.0/16, not \"%s\"",
             text);
    address.s_addr &= htonl((uint32_t)(UINT64_MAX << (ADDRESS_BITS - bits)));
    g_string_append_printf(ranges, "%s%s/%d", ranges->len ? ", " : "", inet_ntoa(address),
                           (int)bits);
}

static char *join_ranges(char **given)
{
    GString *ranges = g_string_new(NULL);
    for (; given && *given; given++) {
        g_auto(GStrv) words = g_strsplit_set(*given, ", \t", 0);
        for (char **word = words; *word; word++) {
            if (**word)
                append_range(ranges, *word);
        }
    }
    return g_string_free(ranges, ranges->len == 0);
}

static void parse_port_range(struct agent_options *options)
{
    g_auto(GStrv) ends = g_strsplit(options->port_range, "-", 2);
    guint64 first, last;
    if (g_strv_length(ends) != 2 ||
        !g_ascii_string_to_unsigned(ends[0], 10, 1, UINT16_MAX, &first, NULL) ||
        !g_ascii_string_to_unsigned(ends[1], 10, first, UINT16_MAX, &last, NULL))
        errx(EXIT_MISUSE, "--port-range takes two ports in order, such as 20000-29999, not \"%s\"",
             options->port_range);
    options->first_port = (int)first;
    options->last_port = (int)last;
}

/* An address that the host lacks may only be late in coming up, so that is no misuse. */
static void check_advertise_address(const char *text)
{
    struct sockaddr_in four = { AF_INET };
    struct sockaddr_in6 six = { AF_INET6 };
    bool is_four = inet_pton(AF_INET, text, &four.sin_addr) == 1 && four.sin_addr.s_addr;
    if (!is_four &&
        (inet_pton(AF_INET6, text, &six.sin6_addr) != 1 || IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr)))
        errx(EXIT_MISUSE,
             "--advertise-address takes one IP address of this host, such as 10.0.0.7, not \"%s\"",
             text);
    int fd = socket(is_four ? AF_INET : AF_INET6, SOCK_STREAM, 0);
    if (fd < 0 || (is_four ? bind(fd, (struct sockaddr *)&four, sizeof four)
                           : bind(fd, (struct sockaddr *)&six, sizeof six)) < 0)
        err(EXIT_FAILURE, "--advertise-address %s is not an address of this host", text);
    close(fd);
}

/* Shims and a template's hooks run in other directories. */
static void make_absolute(char **path)
{
    g_autofree char *given = *path;
    *path = given ? g_canonicalize_filename(given, NULL) : NULL;
}

/* With no id, the directory is named after the machine. A link remembers which it is, so that the
 * agent still finds its sandboxes once the machine has been renamed. */
static char *default_state_dir(const char *id)
{
    g_autofree char *agents = g_build_filename(g_get_user_state_dir(), "tenure", "agents", NULL);
    g_autofree char *link = g_build_filename(agents, ".default", NULL);
    g_autofree char *kept = id ? NULL : g_file_read_link(link, NULL);
    const char *name = id ? id : kept ? kept : g_get_host_name();
    if (!id && !kept && (g_mkdir_with_parents(agents, S_IRWXU) < 0 || symlink(name, link) < 0))
        err(EXIT_FAILURE, "cannot create %s", link);
    return g_build_filename(agents, name, NULL);
}

void agent_options_load(struct agent_options *options, int argc, char **argv)
{
    *options = (struct agent_options){
        .cpu = g_get_num_processors(),
        .memory_mb = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20,
        .disk_mb = -1,
        .leave_deadline_ms = -1,
    };
    settings_load(&program, argc, argv, options);

    if (options->id && !is_id(options->id))
        errx(EXIT_MISUSE, "--id takes " ID_RULE ", not \"%s\"", options->id);
    if (!options->state_dir)
        options->state_dir = default_state_dir(options->id);
    make_absolute(&options->state_dir);
    make_absolute(&options->templates);
    make_absolute(&options->cgroup);
    make_absolute(&options->disk_socket);
    options->allowed_ranges = join_ranges(options->network_allow);
    parse_port_range(options);
    if (options->advertise_address)
        check_advertise_address(options->advertise_address);
    options->offer = make_offer(options);
}

void agent_options_free(struct agent_options *options)
{
    json_decref(options->offer);
    g_free(options->allowed_ranges);
    settings_free(&program, options);
}
