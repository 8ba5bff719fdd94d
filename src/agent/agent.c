#include "agent/agent.h"

#include "agent/commands/runner.h"
#include "agent/leave.h"
#include "agent/link/heartbeat.h"
#include "agent/link/lease_events.h"
#include "agent/link/rotation.h"
#include "agent/work/inventory.h"
#include "agent/work/reconcile.h"
#include "agent/work/trials.h"
#include "base/clock.h"
#include "base/duration.h"
#include "base/log.h"

#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

enum { HOUSEKEEPING_MS = LOOK_EVERY_MS, SHUTDOWN_WAIT_MS = 1000, CANNOT_START_MAX_BYTES = 1024 };

/* See holds_back. The last, with a restart, must fit in the 25 s that a command waits by default.
 */
enum { HOLD_BACK_FIRST_MS = 5000, HOLD_BACK_LAST_MS = 15000 };
enum { STOP_STEP_MS = 100, AFTER_GRACE_MS = 30000 };

/* Each copy whose files are kept holds a few processes, and no slot counts those. */
enum { KEPT_FILES_MAX = 1000 };

struct agent {
    const struct agent_setup *setup;
    struct controller_link link;
    struct lease_events lease_events;
    struct rotation rotation;
    struct copies copies;
    struct worklist list;
    struct publishing publishing;
    struct reconciler reconciler;
    struct trials trials;
    struct inventory inventory;
    struct command_runner commands;
    struct heartbeat *heartbeat;
    GPtrArray *events;
    json_t *file_faults;     /* of templates, by name */
    bool templates_unlisted; /* their directory could not be read */
    int templates_watch;     /* inotify; if it is -1, only housekeeping notices a change */
    bool stopping, leaving;
};

/* What heartbeats say */

static void add_kept_files(struct usage *usage, const struct copy *copy)
{
    usage->used.disk_mb += copy->disk_mb + weighing_mb(copy->weighing);
    if (copy->listed_as != ROW_UNLISTED || copy->listed_as_kept)
        usage->managed.disk_mb += copy->disk_mb;
}

static int count_kept_files(const struct agent *agent)
{
    int count = 0;
    for (const GList *link = agent->copies.unsettled.head; link; link = link->next)
        count += copy_has_kept_files(link->data);
    return count;
}

static struct usage sample_usage(const struct agent *agent)
{
    struct usage usage = { agent->copies.settled_use, agent->copies.settled_use, agent->list.term };
    for (const GList *link = agent->copies.unsettled.head; link; link = link->next) {
        const struct copy *copy = link->data;
        if (copy_has_kept_files(copy))
            add_kept_files(&usage, copy);
        if (!plan_is_live(copy->facts.phase))
            continue;
        copy_add_use(copy, 1, &usage.used);
        if (copy->facts.row != ROW_UNLISTED)
            copy_add_use(copy, 1, &usage.managed);
    }
    return usage;
}

/* NULL unless this host lacks what it needs, it has failed its trial, or its runtime can neither
 * start a copy nor stop it. */
static char *find_runtime_fault(const struct agent *agent, const char *template_name)
{
    char *lack = driver_find_lack(agent->setup->driver,
                                  g_hash_table_lookup(agent->reconciler.templates, template_name));
    if (lack)
        return lack;
    const struct copy *stuck = copies_find_stuck_start(&agent->copies, template_name);
    if (!stuck)
        stuck = copies_find_stuck_start(&agent->trials.own, template_name);
    if (stuck)
        return g_strdup_printf("%s never became ready, and its stop hook is failing", stuck->name);
    return g_strdup(trials_fault(&agent->trials, template_name));
}

/* A template is withheld if its file is faulty, or its runtime. */
static void offer_templates(const struct agent *agent, json_t *artifacts, json_t *faults)
{
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(agent->reconciler.templates), (GCompareFunc)strcmp);
    for (GList *name = names; name; name = name->next) {
        g_autofree char *fault = find_runtime_fault(agent, name->data);
        if (fault)
            templates_note_fault(faults, name->data, fault);
        else
            json_array_append_new(artifacts, json_string(name->data));
    }
}

static json_t *current_offer(struct agent *agent)
{
    json_t *artifacts = json_array();
    json_auto_t *faults = json_copy(agent->file_faults);
    offer_templates(agent, artifacts, faults);

    json_t *offer = json_copy(agent->setup->options->offer);
    json_object_set_new(offer, "artifacts", artifacts);
    json_object_set_new(offer, "can_freeze", json_boolean(agent->setup->driver->can_freeze));
    json_object_set_new(offer, "disk_mb_total", json_integer(agent->setup->driver->disk_mb));
    json_t *features = json_pack("[ss]", "confirm", "streams");
    json_array_append_new(features, json_string("restart"));
    json_array_append_new(features, json_string("stop_grace"));
    if (count_kept_files(agent) < KEPT_FILES_MAX)
        json_array_append_new(features, json_string("keep_files"));
    json_array_append_new(features, json_string("replace_when"));
    driver_add_features(agent->setup->driver, features);
    json_object_set_new(offer, "features", features);
    publishing_offer(&agent->publishing, offer);
    if (json_object_size(faults))
        json_object_set(offer, "template_faults", faults);

    const char *fault = trials_fault(&agent->trials, NULL);
    if (fault) {
        g_autofree char *text = agent_excerpt(fault, CANNOT_START_MAX_BYTES);
        json_object_set_new(offer, "cannot_start", json_string(text));
    } else if (json_array_size(artifacts) == 0) {
        json_object_set_new(offer, "cannot_start",
                            json_string("every template is withheld: see template_faults"));
    }
    return offer;
}

static void update_offer(struct agent *agent)
{
    json_auto_t *offer = current_offer(agent);
    heartbeat_set_offer(agent->heartbeat, offer);
}

static void take_file_faults(struct agent *agent, json_t *faults)
{
    const char *name;
    json_t *fault;
    json_object_foreach (faults, name, fault) {
        if (!json_equal(fault, json_object_get(agent->file_faults, name)))
            log_error("withholding a template", "reason", json_string_value(fault));
    }
    json_decref(agent->file_faults);
    agent->file_faults = json_incref(faults);
}

/* Safe to repeat, which picks up a directory that has been replaced. */
static void watch_templates(const struct agent *agent)
{
    if (agent->templates_watch >= 0)
        inotify_add_watch(agent->templates_watch, agent->setup->options->templates,
                          IN_MOVED_TO | IN_CLOSE_WRITE);
}

static void reread_templates(struct agent *agent)
{
    watch_templates(agent);
    g_autoptr(GError) error = NULL;
    json_auto_t *faults = json_object();
    GHashTable *templates = templates_read(agent->setup->options->templates, faults, &error);
    if (error && !agent->templates_unlisted)
        log_error("keeping the templates as they were", "reason", error->message);
    agent->templates_unlisted = !templates;
    if (!templates)
        return;

    g_hash_table_unref(agent->reconciler.templates);
    agent->reconciler.templates = templates;
    take_file_faults(agent, faults);
}

/* On the loop */

static void on_review(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct agent *agent = context;
    if (!agent->stopping && trials_review(&agent->trials, agent->reconciler.templates))
        update_offer(agent);
    publishing_review(&agent->publishing);
    reconcile(&agent->reconciler);
    command_runner_review(&agent->commands);
    inventory_review(&agent->inventory);
    struct usage usage = sample_usage(agent);
    heartbeat_set_usage(agent->heartbeat, &usage);
    if (agent->stopping && command_runner_is_idle(&agent->commands))
        event_base_loopbreak(agent->link.base);
}

static void on_lease_events(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct agent *agent = context;
    link_limit_idling(&agent->link);
    if (lease_events_take(&agent->lease_events))
        worklist_ask_afresh(&agent->list);
    copies_unsettle(&agent->copies);
    event_active(agent->list.changed, 0, 0);
}

static void on_client_ready(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    tenure_client_step(((struct agent *)context)->link.client);
}

static void on_housekeeping(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct agent *agent = context;
    struct tenure_lease lease;
    sd_notify(0, "WATCHDOG=1");
    state_restore(agent->setup->state);
    reread_templates(agent);
    update_offer(agent);
    trials_tidy(&agent->trials);
    copies_unsettle(&agent->copies);
    copies_tidy(&agent->copies, worklist_is_current(&agent->list, &lease));
    state_sweep(agent->setup->state);
    event_active(agent->list.changed, 0, 0);
}

static void on_templates_changed(evutil_socket_t fd, short events, void *context)
{
    (void)events;
    struct agent *agent = context;
    char changes[4096];
    (void)!read(fd, changes, sizeof changes);
    reread_templates(agent);
    update_offer(agent);
    event_active(agent->list.changed, 0, 0);
}

static void on_child_ended(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

static void on_stop_signal(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    event_base_loopbreak(((struct agent *)context)->link.base);
}

static void on_leave_signal(evutil_socket_t fd, short events, void *context)
{
    ((struct agent *)context)->leaving = true;
    on_stop_signal(fd, events, context);
}

static void on_new_token(void *context, const char *token)
{
    struct agent *agent = context;
    heartbeat_set_token(agent->heartbeat, token);
    worklist_ask_afresh(&agent->list);
}

/* Starting and stopping */

static struct event *add_event(struct agent *agent, int fd, short events, event_callback_fn handle)
{
    struct event *event = event_new(agent->link.base, fd, events, handle, agent);
    g_ptr_array_add(agent->events, event);
    if (events & (EV_READ | EV_SIGNAL))
        event_add(event, NULL);
    return event;
}

static struct tenure_client *new_client(const struct agent_setup *setup)
{
    char error[TENURE_ERROR_SIZE];
    struct tenure_client *client = tenure_client_new(&setup->endpoint, error);
    if (!client)
        g_error("%s", error);
    return client;
}

static void open_link(struct agent *agent)
{
    const struct agent_setup *setup = agent->setup;
    char error[TENURE_ERROR_SIZE];
    struct tenure_leaser_options leasing = {
        .endpoint = setup->endpoint,
        .agent_id = setup->state->id,
        .holder = setup->state->holder,
    };
    lease_events_open(&agent->lease_events, &leasing, &agent->rotation);
    agent->link = (struct controller_link){
        .base = event_base_new(),
        .client = new_client(setup),
        .leaser = tenure_leaser_new(&leasing, error),
        .id = leasing.agent_id,
        .holder = leasing.holder,
        .endpoint = &setup->endpoint,
        .rotation = &agent->rotation,
    };
    if (!agent->link.leaser)
        g_error("%s", error);
    agent->rotation =
        (struct rotation){ &agent->link, setup->options, setup->state, on_new_token, agent };
    rotation_open(&agent->rotation, setup->endpoint.token);
}

static void open_agent(struct agent *agent)
{
    const struct agent_setup *setup = agent->setup;
    open_link(agent);
    agent->events = g_ptr_array_new_with_free_func((GDestroyNotify)event_free);
    add_event(agent, agent->lease_events.fd, EV_READ | EV_PERSIST, on_lease_events);
    add_event(agent, tenure_client_fd(agent->link.client), EV_READ | EV_PERSIST, on_client_ready);
    agent->templates_watch =
        setup->options->templates ? inotify_init1(IN_NONBLOCK | IN_CLOEXEC) : -1;
    if (agent->templates_watch >= 0)
        add_event(agent, agent->templates_watch, EV_READ | EV_PERSIST, on_templates_changed);
    watch_templates(agent);
    add_event(agent, SIGCHLD, EV_SIGNAL | EV_PERSIST, on_child_ended);
    add_event(agent, SIGTERM, EV_SIGNAL | EV_PERSIST, on_stop_signal);
    add_event(agent, SIGINT, EV_SIGNAL | EV_PERSIST, on_stop_signal);
    add_event(agent, LEAVE_SIGNAL, EV_SIGNAL | EV_PERSIST, on_leave_signal);
    timer_start(add_event(agent, -1, EV_PERSIST, on_housekeeping), HOUSEKEEPING_MS);
    struct event *review = add_event(agent, -1, 0, on_review);

    agent->copies = (struct copies){ agent->link.base, setup->state, setup->driver, review,
                                     setup->state->copies };
    agent->list = (struct worklist){ &agent->link, &agent->copies, review };
    copies_open(&agent->copies);
    worklist_open(&agent->list);
    publishing_open(&agent->publishing, &agent->copies);
    reconciler_open(&agent->reconciler, &agent->list, setup->templates, &agent->publishing);
    take_file_faults(agent, setup->template_faults);
    trials_open(&agent->trials, &agent->copies);
    inventory_open(&agent->inventory, &agent->list);
    command_runner_open(&agent->commands, &agent->list);

    json_t *offer = current_offer(agent);
    struct usage usage = sample_usage(agent);
    log_info("started", "id", agent->link.id, "version", TENURE_VERSION, "state_dir",
             setup->state->path, "reattached", LOG_INT(usage.used.net_slots));
    agent->heartbeat = heartbeat_start(&agent->link, new_client(setup), offer, &usage);
    json_decref(offer);
    if (!tenure_leaser_start_thread(agent->link.leaser))
        g_error("cannot start the leaser's thread");
}

static void close_agent(struct agent *agent)
{
    heartbeat_stop(agent->heartbeat);
    command_runner_close(&agent->commands);
    inventory_close(&agent->inventory);
    trials_close(&agent->trials);
    reconciler_close(&agent->reconciler);
    publishing_close(&agent->publishing);
    worklist_close(&agent->list);
    copies_close(&agent->copies);
    g_ptr_array_unref(agent->events);
    if (agent->templates_watch >= 0)
        close(agent->templates_watch);
    tenure_leaser_free(agent->link.leaser);
    rotation_close(&agent->rotation);
    tenure_client_free(agent->link.client);
    event_base_free(agent->link.base);
    lease_events_close(&agent->lease_events);
    json_decref(agent->file_faults);
}

/* Runs the loop for a moment. False once none is under way, or a signal has come. */
static bool wait_for_commands(struct agent *agent)
{
    struct timeval limit = timeval_from_ms(STOP_STEP_MS);
    if (command_runner_is_idle(&agent->commands))
        return false;
    event_base_loopexit(agent->link.base, &limit);
    event_base_dispatch(agent->link.base);
    return !event_base_got_break(agent->link.base);
}

/* New commands are left to the next agent, which is usually moments away. But one long command, or
 * an open terminal, would then keep all the others waiting until they gave up. So through the
 * middle of a long grace they are run after all. */
static bool holds_back(int64_t spent_ms, int64_t grace_ms)
{
    return spent_ms < HOLD_BACK_FIRST_MS || spent_ms >= grace_ms - HOLD_BACK_LAST_MS;
}

/* All else goes on meanwhile: renewals, heartbeats, starts, and moving the copies' deadlines. */
static void finish_commands(struct agent *agent)
{
    int64_t grace_ms = agent->setup->options->shutdown_grace_ms, began_ms = monotonic_ms();
    sd_notifyf(0, "STOPPING=1\nEXTEND_TIMEOUT_USEC=%lld",
               (long long)(grace_ms + AFTER_GRACE_MS) * 1000);
    if (!command_runner_is_idle(&agent->commands))
        log_info("finishing commands before stopping", "grace", DURATION_TEXT(grace_ms));
    agent->stopping = true;
    for (int64_t spent_ms = 0; spent_ms < grace_ms; spent_ms = monotonic_ms() - began_ms) {
        agent->commands.holds_back = holds_back(spent_ms, grace_ms);
        event_active(agent->list.changed, 0, 0);
        if (!wait_for_commands(agent))
            break;
    }
    agent->commands.holds_back = true;
}

int agent_run(const struct agent_setup *setup)
{
    struct agent agent = { setup };
    open_agent(&agent);
    sd_notify(0, "READY=1");
    event_base_dispatch(agent.link.base);

    finish_commands(&agent);
    bool released = tenure_leaser_stop(agent.link.leaser);
    log_info("stopping; sandboxes run on", "lease_released", released ? "true" : "false");

    /* A claimed command may be answered without a lease. */
    command_runner_interrupt(&agent.commands);
    int64_t until_ms = monotonic_ms() + SHUTDOWN_WAIT_MS;
    while (monotonic_ms() < until_ms && wait_for_commands(&agent))
        continue;
    close_agent(&agent);
    return agent.leaving ? EXIT_LEFT : EXIT_SUCCESS;
}
