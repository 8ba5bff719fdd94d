/* An agent's file of the ports that it had given out. None of those is given again at once. */
#include "agent/ports/port_pool.h"
#include "fuzz.h"

enum { FIRST = 20, LAST = 29, REST_MS = 1000 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *saved = json_loadb((const char *)data, size, 0, NULL);
    const json_t *taken = json_object_get(saved, "taken");
    struct port_pool pool;

    port_pool_open(&pool, FIRST, LAST, REST_MS, saved, 0);
    int left = port_pool_count_free(&pool, 0);
    for (int port; (port = port_pool_take(&pool, NULL, 0)); left--) {
        g_assert(port >= FIRST && port <= LAST);
        for (size_t i = 0; i < json_array_size(taken); i++)
            g_assert(json_integer_value(json_array_get(taken, i)) != port);
    }
    g_assert(left == 0);
    port_pool_close(&pool);
    return 0;
}
