/* The command line of tenure. It is parsed and never run. */
#include <sanitizer/lsan_interface.h>
#include <setjmp.h>
#include <string.h>

#include "cli/arguments.h"
#include "fuzz.h"

static jmp_buf refused;

/* The linker sends quit here. A refusal would end the program, so it frees nothing. */
G_NORETURN void __wrap_quit(int status, const char *format, ...);
void __wrap_quit(int status, const char *format, ...)
{
    g_assert(status == EXIT_MISUSE && *format);
    longjmp(refused, 1); /* NOLINT(cert-err52-cpp) */
}

static void parse(char **arguments)
{
    struct invocation invocation = { 0 };
    invocation_parse(&invocation, arguments);
    invocation_clear(&invocation);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(GStrv) arguments = g_strsplit_set(text, " \n", 0);
    if (strstr(text, "config")) /* that would read a file, which has a fuzzer of its own */
        return 0;
    __lsan_disable();
    if (!setjmp(refused)) /* NOLINT(cert-err52-cpp) */
        parse(arguments);
    __lsan_enable();
    return 0;
}
