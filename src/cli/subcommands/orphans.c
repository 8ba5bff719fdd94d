/* tenure orphans and adopt. An orphan is a copy that runs on a host with no sandbox to account
 * for it, and it is left alone until an operator stops or adopts it. Each is named to the
 * controller by host and id, so that what is stopped is exactly what was shown, whatever turns
 * up meanwhile. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

const struct flag orphan_choice_flags[] = {
    { "host", FLAG_TEXT, "HOST", "The orphans on this host", "agent_id" },
    { "selector", FLAG_LABELS, "K=V[,K=V]", "The orphans on hosts with these labels",
      .alias = "-l" },
    { "all", FLAG_SWITCH, NULL, "Every orphan" },
    { NULL },
};

const struct flag orphans_flags[] = {
    { "stop", FLAG_SWITCH, NULL, "Have their hosts stop them" },
    { NULL },
};

const struct flag adopt_flags[] = {
    { "project", FLAG_TEXT, "PROJECT",
      "Only this project's, without asking; an orphan of none goes there if named" },
    { "yes", FLAG_SWITCH, NULL, "Take the hosts' word on projects without asking", .alias = "-y" },
    { NULL },
};

static const struct column orphan_columns[] = {
    { "ORPHAN", "id" },
    { "HOST", "agent_id" },
    { "FENCING_TOKEN", "fencing_token" },
    { "CPU", "cpu" },
    { "MEMORY_MB", "memory_mb" },
    { "FOUND", "first_seen_at", cell_ago },
    { "STOPPING", "stop_requested" },
    { "DISK_MB", "disk_mb" },
    { "PROJECT", "project" },
    { "TEMPLATE", "template" },
    { "STARTED", "started_at", cell_ago },
    { NULL },
};

static bool has_id(const json_t *items, const char *id)
{
    for (size_t i = 0; i < json_array_size(items); i++)
        if (g_str_equal(text_or_empty(json_array_get(items, i), "id"), id))
            return true;
    return false;
}

static json_t *find_orphans(struct invocation *invocation)
{
    json_auto_t *filters = flag_fields(invocation);
    json_auto_t *listed = remote_list(invocation, "/v1/orphans", filters);
    json_t *selector = json_object_get(invocation->flags, "selector");
    json_auto_t *labels = selector ? json_pack("{sO}", "labels", selector) : NULL;
    json_auto_t *hosts = selector ? remote_list(invocation, "/v1/agents", labels) : NULL;
    char **ids = operands_from(invocation, 0);

    json_t *orphans = json_array(), *orphan;
    size_t index;
    json_array_foreach (listed, index, orphan)
        if ((!*ids || g_strv_contains((const char **)ids, text_or_empty(orphan, "id"))) &&
            (!hosts || has_id(hosts, text_or_empty(orphan, "agent_id"))))
            json_array_append(orphans, orphan);
    for (; *ids; ids++)
        if (!has_id(orphans, *ids))
            quit(EXIT_FAILURE, "there is no orphan %s; `tenure orphans` lists them", *ids);
    return orphans;
}

static json_t *chosen_orphans(struct invocation *invocation)
{
    bool narrowed = operand(invocation, 0) || flag_given(invocation, "host") ||
                    flag_given(invocation, "selector");
    if (narrowed == flag_given(invocation, "all"))
        quit(EXIT_MISUSE, "choose orphans by id, --host or --selector, or else give --all");
    json_t *orphans = find_orphans(invocation);
    if (narrowed && json_array_size(orphans) == 0)
        complain("no orphan is on such a host; `tenure orphans` lists them all");
    return orphans;
}

/* `names` are the fields of each orphan that go into its request. */
static int apply(struct invocation *invocation, const json_t *orphans, const char *path,
                 const char *const *names, const char *outcome)
{
    json_auto_t *refused = json_array();
    double applied = 0;
    size_t index;
    json_t *item;
    json_array_foreach (orphans, index, item) {
        json_auto_t *body = fields_picked(item, names);
        json_auto_t *reply = remote_ask(invocation, "POST", path, body);
        applied += field_number(reply, "applied");
        json_array_extend(refused, json_object_get(reply, "refused"));
    }
    json_array_foreach (refused, index, item)
        complain("%s on %s was refused: %s", text_or_empty(item, "id"),
                 text_or_empty(item, "agent_id"), text_or_empty(item, "code"));

    json_auto_t *result = json_pack("{sI sO}", "applied", (json_int_t)applied, "refused", refused);
    if (invocation->json)
        print_json(result);
    else
        say("%.0f of %zu %s", applied, json_array_size(orphans), outcome);
    return json_array_size(refused) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int stop_orphans(struct invocation *invocation)
{
    static const char *const names[] = { "agent_id", "id", NULL };
    json_auto_t *orphans = chosen_orphans(invocation);
    if (json_array_size(orphans) > 0 && !flag_given(invocation, "yes")) {
        print_table(stderr, orphan_columns, orphans);
        g_autofree char *question = g_strdup_printf(
            "\nOrphans that will be stopped for good: %zu. Go on?", json_array_size(orphans));
        require_consent(question);
    }
    return apply(invocation, orphans, "/v1/orphans/stop", names, "will be stopped");
}

int orphans_main(struct invocation *invocation)
{
    if (flag_given(invocation, "stop"))
        return stop_orphans(invocation);
    json_auto_t *orphans = find_orphans(invocation);
    print_listing(invocation->json, orphan_columns, orphans);
    return EXIT_SUCCESS;
}

static void tell_claimed_projects(const json_t *orphans, const char *wanted)
{
    json_auto_t *counts = json_object();
    for (size_t i = 0; i < json_array_size(orphans); i++) {
        const char *project = field_text(json_array_get(orphans, i), "project");
        const char *name = project ? project : "(none)";
        json_object_set_new(counts, name, json_integer(field_integer(counts, name) + 1));
    }
    g_autoptr(GString) list = g_string_new(NULL);
    const char *name;
    json_t *count;
    json_object_foreach (counts, name, count)
        g_string_append_printf(list, "%s%s %.0f", list->len ? ", " : "", name,
                               json_number_value(count));
    complain("no orphan claims the project %s; by project they are: %s", wanted, list->str);
}

/* Orphans that were named all go to the controller, which refuses any of another project. */
static void narrow_to_project(json_t *orphans, const char *project, bool were_named)
{
    json_auto_t *all = json_copy(orphans);
    for (size_t i = json_array_size(orphans); i-- > 0;) {
        json_t *orphan = json_array_get(orphans, i);
        if (were_named)
            json_object_set_new(orphan, "project", json_string(project));
        else if (g_strcmp0(field_text(orphan, "project"), project) != 0)
            json_array_remove(orphans, i);
    }
    if (json_array_size(orphans) == 0 && json_array_size(all) > 0)
        tell_claimed_projects(all, project);
}

static bool claims_a_project(const json_t *orphan)
{
    const char *project = field_text(orphan, "project");
    return project && !g_str_equal(project, "default");
}

/* A host could name any project, and its sandbox would then pass for that team's own. */
static void confirm_projects(const json_t *orphans)
{
    bool has_claims = false;
    for (size_t i = 0; i < json_array_size(orphans); i++)
        has_claims |= claims_a_project(json_array_get(orphans, i));
    if (!has_claims)
        return;
    print_table(stderr, orphan_columns, orphans);
    require_consent("\nEach project is only its host's word. Adopt them into those projects?");
}

/* A script for Tenure 0.1.0 expects no question, and its input may be meant for something else. */
static void leave_projects_unconfirmed(json_t *orphans)
{
    size_t index;
    json_t *orphan;
    json_array_foreach (orphans, index, orphan) {
        if (!claims_a_project(orphan))
            continue;
        complain("warning: without --project or --yes, %s is not given the project %s that its "
                 "host names",
                 text_or_empty(orphan, "id"), text_or_empty(orphan, "project"));
        json_object_del(orphan, "project");
    }
}

int adopt_main(struct invocation *invocation)
{
    static const char *const names[] = { "agent_id", "id", "project", NULL };
    json_auto_t *orphans = chosen_orphans(invocation);
    if (flag_given(invocation, "project"))
        narrow_to_project(orphans, flag_text(invocation, "project"),
                          operand(invocation, 0) != NULL);
    else if (!flag_given(invocation, "yes") && isatty(STDIN_FILENO))
        confirm_projects(orphans);
    else if (!flag_given(invocation, "yes"))
        leave_projects_unconfirmed(orphans);
    return apply(invocation, orphans, "/v1/orphans/adopt", names, "adopted");
}
