/* tenure templates. A name can have default sizes, which an operator gives it, and can be offered
 * by hosts, and neither implies the other. The controller lists the two apart. They are joined
 * here, so that a template with sizes and no host, or a misspelt one, stands out. */
#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

static const struct column template_columns[] = {
    { "TEMPLATE", "name" },       { "CPU", "cpu" },
    { "MEMORY_MB", "memory_mb" }, { "HOSTS", "hosts", .alarming = "0" },
    { "DISK_MB", "disk_mb" },     { NULL },
};

/* Adds each item's fields to the row that has its name. */
static void merge(GTree *rows, const json_t *items)
{
    size_t index;
    json_t *item;
    json_array_foreach (items, index, item) {
        const char *name = text_or_empty(item, "name");
        json_t *row = g_tree_lookup(rows, name);
        if (row)
            json_object_update(row, item);
        else
            g_tree_insert(rows, (void *)name, item);
    }
}

int templates_main(struct invocation *invocation)
{
    json_auto_t *sized = remote_list(invocation, "/v1/templates", NULL);
    json_auto_t *page = remote_ask(invocation, "GET", "/v1/templates?limit=1", NULL);
    json_t *offered = json_object_get(page, "offered"); /* an older controller does not say */
    g_autoptr(GTree) rows = g_tree_new((GCompareFunc)g_strcmp0);
    merge(rows, sized);
    merge(rows, offered);

    json_auto_t *templates = json_array();
    for (GTreeNode *node = g_tree_node_first(rows); node; node = g_tree_node_next(node)) {
        json_t *row = g_tree_node_value(node);
        if (offered && !json_object_get(row, "hosts"))
            json_object_set_new(row, "hosts", json_integer(0));
        json_array_append(templates, row);
    }
    print_listing(invocation->json, template_columns, templates);
    return EXIT_SUCCESS;
}
