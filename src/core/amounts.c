#include "core/amounts.h"

#include <glib.h>
#include <string.h>

static struct resource *find(const struct amounts *amounts, const char *name)
{
    for (size_t i = 0; i < amounts->custom_count; i++)
        if (strcmp(amounts->custom[i].name, name) == 0)
            return &amounts->custom[i];
    return NULL;
}

int64_t amounts_custom(const struct amounts *amounts, const char *name)
{
    const struct resource *resource = find(amounts, name);
    return resource ? resource->milli : 0;
}

static void drop(struct amounts *amounts, struct resource *resource)
{
    g_assert(amounts->custom_count > 0);
    const struct resource *last = &amounts->custom[--amounts->custom_count];
    g_free(resource->name);
    memmove(resource, resource + 1, (size_t)(last - resource) * sizeof *resource);
    if (!amounts->custom_count)
        g_clear_pointer(&amounts->custom, g_free);
}

void amounts_add_custom(struct amounts *amounts, const char *name, int64_t milli)
{
    struct resource *resource = find(amounts, name);
    if (resource) {
        resource->milli += milli;
        if (!resource->milli)
            drop(amounts, resource);
    } else if (milli) {
        amounts->custom = g_renew(struct resource, amounts->custom, amounts->custom_count + 1);
        amounts->custom[amounts->custom_count++] = (struct resource){ g_strdup(name), milli };
    }
}

void amounts_add(struct amounts *amounts, const struct amounts *other, int times)
{
    amounts->millicpu += times * other->millicpu;
    amounts->memory_mb += times * other->memory_mb;
    amounts->disk_mb += times * other->disk_mb;
    amounts->net_slots += times * other->net_slots;
    for (size_t i = 0; i < other->custom_count; i++)
        amounts_add_custom(amounts, other->custom[i].name, times * other->custom[i].milli);
}

bool amounts_equal(const struct amounts *a, const struct amounts *b)
{
    if (a->millicpu != b->millicpu || a->memory_mb != b->memory_mb || a->disk_mb != b->disk_mb ||
        a->net_slots != b->net_slots || a->custom_count != b->custom_count)
        return false;
    for (size_t i = 0; i < a->custom_count; i++)
        if (a->custom[i].milli != amounts_custom(b, a->custom[i].name))
            return false;
    return true;
}

void amounts_clear_custom(struct amounts *amounts)
{
    for (size_t i = 0; i < amounts->custom_count; i++)
        g_free(amounts->custom[i].name);
    g_clear_pointer(&amounts->custom, g_free);
    amounts->custom_count = 0;
}
