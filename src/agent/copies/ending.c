#include "agent/copies/ending.h"

#include "agent/copies/shims.h"

#include <sysexits.h>

/* The controller limits a detail's length. These fit even if every byte is invalid UTF-8, and is
 * replaced by a character of three bytes. */
enum { LOG_TAIL_BYTES = 160, ERRORS_TAIL_BYTES = 140 };

static const struct cause_text {
    const char *words;
    bool quotes_errors;
} causes[] = {
    [CAUSE_STOPPED] = { "stopped" },
    [CAUSE_TTL] = { "its TTL ran out" },
    [CAUSE_START_FAILED] = { "", true },
    [CAUSE_START_TIMED_OUT] = { "it was not ready after five minutes", true },
    [CAUSE_TOO_LATE] = { "the host's lease ran out before it could start" },
    [CAUSE_FREEZE_FAILED] = { "killed, because it would not stay frozen at its deadline", true },
    [CAUSE_THAW_FAILED] = { "it could not be thawed", true },
    [CAUSE_KILLED] = { "it was killed on the host", true },
    [CAUSE_SHIM_LOST] = { "its shim was killed, or the host was restarted" },
};

bool ending_is_clean(const struct shim_report *ending)
{
    return ending->cause == CAUSE_STOPPED || ending->cause == CAUSE_TTL ||
           (ending->cause == CAUSE_EXITED && ending->exit_code == 0);
}

const char *ending_reason(const struct shim_report *ending, bool out_of_memory)
{
    switch (ending->cause) {
    case CAUSE_STOPPED:
        return NULL;
    case CAUSE_TTL:
        return "ttl";
    case CAUSE_START_FAILED:
    case CAUSE_START_TIMED_OUT:
    case CAUSE_TOO_LATE:
        return "start_failed";
    default:
        if (out_of_memory)
            return "out_of_memory";
        return ending->cause == CAUSE_EXITED ? "exited" : "host_lost";
    }
}

enum blame ending_blame(const struct shim_report *ending, bool by_hook, bool too_small)
{
    if (ending->ran || too_small)
        return BLAME_NOT_HOST;
    if (ending->nothing_ran)
        return BLAME_HOST;
    bool hook_failed = by_hook && ending->cause == CAUSE_START_FAILED;
    return hook_failed && ending->exit_code != EX_USAGE ? BLAME_TEMPLATE_OR_REQUEST
                                                        : BLAME_NOT_HOST;
}

static void append_quote(GString *detail, GString *quote)
{
    g_autofree char *text = g_utf8_make_valid(quote->str, (gssize)quote->len);
    if (*g_strstrip(text))
        g_string_append_printf(detail, "%s%s", detail->len ? ": " : "", text);
    g_string_free(quote, TRUE);
}

char *ending_describe(const struct shim_report *ending, const char *directory)
{
    if ((size_t)ending->cause >= G_N_ELEMENTS(causes) || !causes[ending->cause].words)
        return NULL;
    const struct cause_text *cause = &causes[ending->cause];
    GString *detail = g_string_new(cause->words);
    if (cause->quotes_errors)
        append_quote(detail, shims_read_errors(directory, ERRORS_TAIL_BYTES));
    if (cause->quotes_errors && !ending->ran)
        append_quote(detail, shims_read_log(directory, LOG_TAIL_BYTES, NULL));
    if (detail->len == 0)
        g_string_append(detail, "it ended before it was ready");
    return g_string_free(detail, FALSE);
}

char *ending_describe_failing_stop(const char *directory)
{
    GString *detail = g_string_new("its template's stop hook is failing, so it may still run");
    append_quote(detail, shims_read_errors(directory, ERRORS_TAIL_BYTES));
    return g_string_free(detail, FALSE);
}
