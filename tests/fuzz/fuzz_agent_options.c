/* --network-allow on the first line, and --port-range on the second. The ranges go into a
 * firewall's rules, so they must come out as nothing but ranges. */
#include <sanitizer/lsan_interface.h>
#include <setjmp.h>

#include "agent/options.h"
#include "fuzz.h"

#define RANGE "(\\d{1,3}\\.){3}\\d{1,3}/\\d\\d?"

static jmp_buf refused;
static bool is_loading;

/* The linker sends exit and errx here. A refusal would end the program, so it frees nothing. */
G_NORETURN void __real_exit(int status);
G_NORETURN void __wrap_exit(int status);
G_NORETURN void __wrap_errx(int status, const char *format, ...);

void __wrap_exit(int status)
{
    if (!is_loading)
        __real_exit(status);
    longjmp(refused, 1); /* NOLINT(cert-err52-cpp) */
}

void __wrap_errx(int status, G_GNUC_UNUSED const char *format, ...)
{
    __wrap_exit(status);
}

static void load(char *ranges, char *ports)
{
    char *argv[] = { "tenure-agent", "--state-dir",  "/unused", "--network-allow",
                     ranges,         "--port-range", ports,     NULL };
    struct agent_options options;
    agent_options_load(&options, G_N_ELEMENTS(argv) - 1, argv);
    g_assert(!options.allowed_ranges ||
             g_regex_match_simple("^" RANGE "(, " RANGE ")*\\z", options.allowed_ranges, 0, 0));
    g_assert(options.first_port > 0 && options.first_port <= options.last_port &&
             options.last_port <= UINT16_MAX);
    agent_options_free(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    if (g_strv_length(lines) != 2)
        return 0;
    __lsan_disable();
    is_loading = true;
    if (!setjmp(refused)) /* NOLINT(cert-err52-cpp) */
        load(lines[0], lines[1]);
    is_loading = false;
    __lsan_enable();
    return 0;
}
