/* tenure project, which shows and sets quotas. The API replaces all of a project's limits at once,
 * so `set` reads them first, and sends them back with the changes. */
#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

const struct flag project_flags[] = {
    { "cpu", FLAG_NUMBER, "N", "The CPUs that its sandboxes may reserve together", "cpu" },
    { "memory-mb", FLAG_NUMBER, "N", "The same for memory, in MB", "memory_mb" },
    { "disk-mb", FLAG_NUMBER, "N", "The same for disk, in MB", "disk_mb" },
    { "resource", FLAG_AMOUNTS, "NAME=N", "The same for a custom resource, such as gpu=4",
      "resources" },
    { "sandboxes", FLAG_NUMBER, "N", "How many it may have placed and unfinished", "sandboxes" },
    { "queued", FLAG_NUMBER, "N", "How many it may have queued", "queued" },
    { "share", FLAG_NUMBER, "N", "Its weight in the queue (at first: 1)", "share" },
    { "lift", FLAG_NAMES, "LIMIT", "Remove one limit, such as cpu, memory-mb or gpu" },
    { NULL },
};

static const char *const limits[] = { "cpu", "memory_mb", "disk_mb", "sandboxes", "queued", NULL };

/* Showing */

/* "3/8", or "3" where there is no limit. */
static char *use_against_limit(const json_t *used, const json_t *quota, const char *name)
{
    double amount = field_number(used, name);
    return json_object_get(quota, name)
               ? g_strdup_printf("%.15g/%.15g", amount, field_number(quota, name))
               : g_strdup_printf("%.15g", amount);
}

static char *cell_use(const json_t *project, const char *field)
{
    return use_against_limit(json_object_get(project, "used"), project, field);
}

/* A new object whose keys are the custom resources that are limited or in use. */
static json_t *resources_of(const json_t *project)
{
    json_t *names = json_object();
    json_object_update(names, json_object_get(project, "resources"));
    json_object_update(names, json_object_get(json_object_get(project, "used"), "resources"));
    return names;
}

static char *cell_resources(const json_t *project, const char *field)
{
    json_t *used = json_object_get(json_object_get(project, "used"), field), *unused;
    json_auto_t *names = resources_of(project);
    GString *text = g_string_new(NULL);
    const char *name;
    json_object_foreach (names, name, unused) {
        g_autofree char *use = use_against_limit(used, json_object_get(project, field), name);
        g_string_append_printf(text, "%s%s=%s", text->len ? " " : "", name, use);
    }
    return g_string_free(text->len ? text : g_string_assign(text, "-"), FALSE);
}

static void list(struct invocation *invocation)
{
    static const struct column columns[] = {
        { "PROJECT", "name" },
        { "SHARE", "share" },
        { "SANDBOXES", "sandboxes", cell_use },
        { "QUEUED", "queued", cell_use },
        { "CPU", "cpu", cell_use },
        { "MEMORY_MB", "memory_mb", cell_use },
        { "DISK_MB", "disk_mb", cell_use },
        { "RESOURCES", "resources", cell_resources },
        { NULL },
    };
    json_auto_t *projects = remote_list(invocation, "/v1/projects", NULL);
    print_listing(invocation->json, columns, projects);
}

static char *cell_amount(const json_t *row, const char *field)
{
    return json_object_get(row, field) ? g_strdup_printf("%.15g", field_number(row, field))
                                       : g_strdup("none");
}

static json_t *limit_row(const json_t *used, const json_t *quota, const char *name)
{
    return json_pack("{ss sf sO*}", "limit", name, "used", field_number(used, name), "quota",
                     json_object_get(quota, name));
}

static void show(const struct invocation *invocation, const json_t *project)
{
    static const struct column columns[] = {
        { "LIMIT", "limit" },
        { "USED", "used", cell_amount },
        { "QUOTA", "quota", cell_amount },
        { NULL },
    };
    if (invocation->json) {
        print_json(project);
        return;
    }
    json_t *used = json_object_get(project, "used"), *unused;
    json_auto_t *rows = json_array(), *resources = resources_of(project);
    for (const char *const *limit = limits; *limit; limit++)
        json_array_append_new(rows, limit_row(used, project, *limit));
    const char *name;
    json_object_foreach (resources, name, unused)
        json_array_append_new(rows, limit_row(json_object_get(used, "resources"),
                                              json_object_get(project, "resources"), name));
    say("Project %s has a share of %.15g.", text_or_empty(project, "name"),
        field_number(project, "share"));
    say_blank();
    print_table(stdout, columns, rows);
}

/* Changing */

/* A misspelt name must not look like a limit that was lifted. */
static void lift(json_t *quota, const json_t *changes, const char *name)
{
    g_autofree char *field = g_strdelimit(g_strdup(name), "-", '_');
    bool is_custom = !g_strv_contains(limits, field);
    if (is_custom ? json_object_get(json_object_get(changes, "resources"), name)
                  : json_object_get(changes, field))
        quit(EXIT_MISUSE, "%s cannot be both set and lifted", name);
    if (!is_custom)
        json_object_del(quota, field);
    else if (json_object_del(json_object_get(quota, "resources"), name) < 0)
        quit(EXIT_FAILURE, "the project has no limit on %s, so nothing was changed", name);
}

static json_t *set(struct invocation *invocation, const char *path, json_t *changes)
{
    json_auto_t *quota = remote_ask(invocation, "GET", path, NULL);
    json_object_del(quota, "name");
    json_object_del(quota, "used");
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(invocation->flags, "lift"), index, name)
        lift(quota, changes, json_string_value(name));
    json_object_update_recursive(quota, changes);
    if (json_object_size(json_object_get(quota, "resources")) == 0)
        json_object_del(quota, "resources");
    return remote_ask(invocation, "PUT", path, quota);
}

static void remove_limits(struct invocation *invocation, const char *path, const char *name)
{
    json_decref(remote_ask(invocation, "DELETE", path, NULL));
    json_auto_t *result = json_pack("{ss sb}", "name", name, "removed", true);
    if (invocation->json)
        print_json(result);
    else
        say("Project %s has no limits now, and a share of 1.", name);
}

int project_main(struct invocation *invocation)
{
    const char *action = operand(invocation, 0) ? operand(invocation, 0) : "list";
    const char *name = operand(invocation, 1);
    json_auto_t *changes = flag_fields(invocation);
    bool has_changes = json_object_size(changes) > 0 || flag_given(invocation, "lift");
    if (g_str_equal(action, "list") == (name != NULL))
        quit(EXIT_MISUSE, "`project %s` %s", action,
             name ? "takes no name; `project show` does" : "needs the name of a project");
    if (g_str_equal(action, "set") != has_changes)
        quit(EXIT_MISUSE, has_changes ? "only `project set` takes limits"
                                      : "`project set` needs a limit, --share or --lift");
    if (!name) {
        list(invocation);
        return EXIT_SUCCESS;
    }
    g_autofree char *path = project_path(name);
    if (g_str_equal(action, "remove")) {
        remove_limits(invocation, path, name);
        return EXIT_SUCCESS;
    }
    json_auto_t *project =
        has_changes ? set(invocation, path, changes) : remote_ask(invocation, "GET", path, NULL);
    show(invocation, project);
    return EXIT_SUCCESS;
}
