#include "agent/copies/weighing.h"

#include "agent/drivers/usage.h"

#include <glib.h>
#include <stdatomic.h>

enum { MB_BYTES = 1 << 20 };

struct weighing {
    char *directory;
    _Atomic int64_t mb;
};

static void clear(void *weighing)
{
    g_free(((struct weighing *)weighing)->directory);
}

void weighing_free(struct weighing *weighing)
{
    g_atomic_rc_box_release_full(weighing, clear);
}

static void weigh(void *data, void *unused)
{
    (void)unused;
    struct weighing *weighing = data;
    weighing->mb = (usage_bytes_under(weighing->directory) + MB_BYTES - 1) / MB_BYTES;
    weighing_free(weighing);
}

struct weighing *weighing_start(const char *directory)
{
    static GThreadPool *pool;
    if (!pool)
        pool = g_thread_pool_new(weigh, NULL, 1, FALSE, NULL);
    struct weighing *weighing = g_atomic_rc_box_new0(struct weighing);
    weighing->directory = g_strdup(directory);
    g_thread_pool_push(pool, g_atomic_rc_box_acquire(weighing), NULL);
    return weighing;
}

int64_t weighing_mb(const struct weighing *weighing)
{
    return weighing ? weighing->mb : 0;
}
