/* The file of --fence-options. Whatever it holds, the action is ours. No agent is run. */
#include <string.h>
#include <sys/stat.h>

#include "controller/power/fence_options.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *file = fuzz_file(data, size);
    g_autofree char *error = NULL;
    g_assert(chmod(file, S_IRUSR | S_IWUSR) == 0);
    struct fence_options *options = fence_options_load("/bin/true", file, &error);
    g_assert(!options != !error);
    if (!options)
        return 0;

    json_auto_t *target = json_pack("{ss}", "plug", "7");
    g_autofree char *input = fence_options_input(options, "a", target, "status");
    g_assert(g_str_has_suffix(input, "plug=7\naction=status\n") && !strchr(input, '\r'));
    g_assert(!g_str_has_prefix(input, "action="));
    g_assert(strstr(input, "\naction=") == g_strrstr(input, "\naction="));
    g_strfreev(fence_options_environment(options, "a"));
    fence_options_free(options);
    return 0;
}
