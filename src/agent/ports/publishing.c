#include "agent/ports/publishing.h"

#include "agent/copies/shims.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "ports/protocol.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { RESPAWN_SPACING_MS = 1000, BUSY_PORTS_MAX = 256 };

/* The link to one copy's tenure-ports. */
struct publisher {
    struct copies *copies;
    char *id;
    int64_t fencing_token;
    struct event *speaks; /* NULL while there is no connection */
    int64_t next_spawn_ms;
};

/* Giving ports out */

static int host_port_of(const json_t *endpoint)
{
    const char *address = field_text(endpoint, "address");
    const char *colon = address ? strrchr(address, ':') : NULL;
    return colon ? (int)strtol(colon + 1, NULL, 10) : 0;
}

/* Gives how many of them the controller has reserved. */
static int hold_ports_in_use(struct publishing *publishing, int64_t now_ms)
{
    int reserved = 0;
    GHashTableIter all;
    void *value;
    g_hash_table_iter_init(&all, publishing->copies->by_name);
    while (g_hash_table_iter_next(&all, NULL, &value)) {
        const struct copy *copy = value;
        bool is_listed = copy->facts.row != ROW_UNLISTED;
        if (!is_listed && !plan_is_live(copy->facts.phase))
            continue;
        for (size_t i = 0; i < json_array_size(copy->endpoints); i++) {
            port_pool_hold(&publishing->pool, host_port_of(json_array_get(copy->endpoints, i)),
                           now_ms);
            reserved += is_listed;
        }
    }
    return reserved;
}

/* 0, or an error number. */
static int try_binding(const char *text)
{
    struct sockaddr_storage address;
    int size = sizeof address;
    if (evutil_parse_sockaddr_port(text, (struct sockaddr *)&address, &size) < 0)
        return EINVAL;
    int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    evutil_make_listen_socket_reuseable(fd);
    int failure = fd < 0 || bind(fd, (struct sockaddr *)&address, (socklen_t)size) < 0 ? errno : 0;
    close_fd(&fd);
    return failure;
}

/* A port that another program has is passed over, and rests like any other. */
static char *take_address(struct publishing *publishing, const char *project, int64_t now_ms,
                          GError **error)
{
    bool is_ipv6 = strchr(publishing->address, ':') != NULL;
    for (int tries = 0; tries < BUSY_PORTS_MAX; tries++) {
        int port = port_pool_take(&publishing->pool, project, now_ms);
        if (!port)
            break;
        g_autofree char *address =
            g_strdup_printf(is_ipv6 ? "[%s]:%d" : "%s:%d", publishing->address, port);
        int failure = try_binding(address);
        if (!failure)
            return g_steal_pointer(&address);
        if (failure != EADDRINUSE) {
            agent_fail(error, "cannot publish a port on %s: %s", address, g_strerror(failure));
            return NULL;
        }
    }
    agent_fail(error, "this host has no free port in its --port-range");
    return NULL;
}

static char *pool_path(const struct publishing *publishing)
{
    return g_build_filename(publishing->copies->state->path, "ports", NULL);
}

static bool save_pool(const struct publishing *publishing, GError **error)
{
    json_auto_t *saved = port_pool_save(&publishing->pool, monotonic_ms());
    g_autofree char *text = json_dumps(saved, JSON_COMPACT);
    g_autofree char *path = pool_path(publishing);
    return state_write_durably(path, text, error);
}

bool publishing_assign(struct publishing *publishing, struct copy *copy, GError **error)
{
    const json_t *ports = json_object_get(copy->sandbox, "ports");
    if (!json_array_size(ports))
        return true;
    if (!publishing->address)
        return agent_fail(error, "this host has no --advertise-address to publish ports on");

    const char *project = field_text(copy->sandbox, "project");
    int64_t now_ms = monotonic_ms();
    hold_ports_in_use(publishing, now_ms);
    json_auto_t *endpoints = json_array();
    for (size_t i = 0; i < json_array_size(ports); i++) {
        g_autofree char *address = take_address(publishing, project, now_ms, error);
        if (!address)
            return false;
        json_array_append_new(
            endpoints, json_pack("{sO ss}", "port", json_array_get(ports, i), "address", address));
    }
    if (!save_pool(publishing, error))
        return false;
    copy->endpoints = g_steal_pointer(&endpoints);
    return true;
}

void publishing_offer(struct publishing *publishing, json_t *offer)
{
    if (!publishing->address)
        return;
    int count = hold_ports_in_use(publishing, monotonic_ms());
    count += port_pool_count_free(&publishing->pool, monotonic_ms());
    json_t *resources = json_copy(json_object_get(offer, "resources"));
    json_object_set_new(resources, "published_ports", json_integer(count));
    json_object_set_new(offer, "resources", resources);
    json_array_append_new(json_object_get(offer, "features"), json_string("ports"));
}

/* Keeping a tenure-ports for each copy */

static struct copy *copy_of(const struct publisher *publisher)
{
    return copies_find(publisher->copies, publisher->id, publisher->fencing_token);
}

static void note_accepting(struct copy *copy, bool accepting)
{
    enum serving serving = accepting ? SERVING_YES : SERVING_NO;
    if (copy && copy->facts.serving != serving) {
        copy->facts.serving = serving;
        event_active(copy->copies->changed, 0, 0);
    }
}

static void hang_up(struct publisher *publisher)
{
    if (!publisher->speaks)
        return;
    int fd = event_get_fd(publisher->speaks);
    g_clear_pointer(&publisher->speaks, event_free);
    close_fd(&fd);
}

static void on_publisher_speaks(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct publisher *publisher = context;
    struct ports_report report;
    enum shim_receipt receipt = shim_receive(fd, &report, sizeof report, NULL);
    if (receipt == RECEIPT_MESSAGE)
        note_accepting(copy_of(publisher), report.accepting);
    if (receipt == RECEIPT_CLOSED) {
        hang_up(publisher);
        event_active(publisher->copies->changed, 0, 0);
    }
}

static int spawn_publisher(const struct copy *copy, const char *directory)
{
    const struct driver *driver = copy->copies->driver;
    g_autofree char *programs = g_path_get_dirname(driver->shim);
    g_autofree char *program = g_build_filename(programs, "tenure-ports", NULL);
    g_autoptr(GString) spec = g_string_new(NULL);
    g_string_append_printf(spec, "helper=%s/tenure-helper%c", programs, '\0');
    if (driver->cgroups.root)
        g_string_append_printf(spec, "shim_cgroup=%s%c", driver->cgroups.shims, '\0');
    if (copy->has_hooks)
        g_string_append_printf(spec, "framed=%c", '\0');
    for (size_t i = 0; i < json_array_size(copy->endpoints); i++) {
        const json_t *endpoint = json_array_get(copy->endpoints, i);
        g_string_append_printf(spec, "endpoint=%d %s%c", (int)field_integer(endpoint, "port"),
                               field_text(endpoint, "address"), '\0');
    }
    g_autoptr(GError) error = NULL;
    mkdir(directory, S_IRWXU);
    int fd = shims_spawn(program, directory, spec, &error);
    if (fd < 0)
        log_error("cannot publish a copy's ports", "copy", copy->name, "reason", error->message);
    return fd;
}

static void reach(struct publisher *publisher, struct copy *copy)
{
    g_autofree char *directory = g_build_filename(copy->directory, PORTS_DIRECTORY, NULL);
    bool gone;
    int fd = shims_connect(directory, &gone);
    if (gone)
        note_accepting(copy, false);
    /* It exits with its copy, and can be quicker about that than the shim's last report. */
    bool is_ending = copy->heard.cause != CAUSE_NONE;
    if (gone && !is_ending && monotonic_ms() >= publisher->next_spawn_ms) {
        if (publisher->next_spawn_ms) {
            g_autoptr(GString) errors = shims_read_errors(directory, 200);
            log_warn("starting tenure-ports again", "copy", copy->name, "errors", errors->str);
        }
        publisher->next_spawn_ms = monotonic_ms() + RESPAWN_SPACING_MS;
        fd = spawn_publisher(copy, directory);
    }
    if (fd < 0)
        return;
    publisher->speaks =
        event_new(copy->copies->base, fd, EV_READ | EV_PERSIST, on_publisher_speaks, publisher);
    event_add(publisher->speaks, NULL);
}

static void publisher_free(void *data)
{
    struct publisher *publisher = data;
    hang_up(publisher);
    g_free(publisher->id);
    g_free(publisher);
}

static bool needs_publisher(const struct copy *copy)
{
    return copy && copy->endpoints &&
           (copy->facts.phase == COPY_RUNNING || copy->facts.phase == COPY_PAUSED);
}

static gboolean is_needless(void *name, void *publisher, void *unused)
{
    (void)name, (void)unused;
    return !needs_publisher(copy_of(publisher));
}

static void review_copy(void *value, void *publishers)
{
    struct copy *copy = value;
    if (!needs_publisher(copy))
        return;
    struct publisher *publisher = g_hash_table_lookup(publishers, copy->name);
    if (!publisher) {
        publisher = g_new(struct publisher, 1);
        *publisher = (struct publisher){ copy->copies, g_strdup(copy->id), copy->fencing_token };
        g_hash_table_insert(publishers, g_strdup(copy->name), publisher);
    }
    if (!publisher->speaks)
        reach(publisher, copy);
}

void publishing_review(struct publishing *publishing)
{
    g_hash_table_foreach_remove(publishing->publishers, is_needless, NULL);
    g_queue_foreach(&publishing->copies->unsettled, review_copy, publishing->publishers);
}

void publishing_open(struct publishing *publishing, struct copies *copies)
{
    const struct agent_options *options = copies->driver->options;
    *publishing = (struct publishing){ copies, options->advertise_address };
    publishing->publishers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, publisher_free);

    /* With no record of what was given out, a random start is the least likely to repeat it. */
    g_autofree char *path = pool_path(publishing);
    json_auto_t *saved = json_load_file(path, 0, NULL);
    if (!saved)
        saved = json_pack("{si}", "next",
                          g_random_int_range(options->first_port, options->last_port + 1));
    port_pool_open(&publishing->pool, options->first_port, options->last_port,
                   options->port_rest_ms, saved, monotonic_ms());
}

void publishing_close(struct publishing *publishing)
{
    g_hash_table_unref(publishing->publishers);
    port_pool_close(&publishing->pool);
}
