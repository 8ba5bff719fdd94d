/* What projects have reserved in a period. */
#include <string.h>

#include "controller/handlers/handlers.h"

/* Reports run one at a time, so a project may have only a few waiting. */
static const struct tally_limits limits = { 4, 128, 64 };

static void on_usage(void *caller, const struct answer *answer)
{
    struct request *request = caller;
    if (!answer->refusal && g_strcmp0(field_text(request->fields, "format"), "csv") == 0)
        call_reply(request->call, 200, "text/csv; charset=utf-8", answer->document,
                   strlen(answer->document));
    else
        request_answer(request, answer);
}

static bool is_backwards(const char *from, const char *to)
{
    g_autoptr(GDateTime) start = g_date_time_new_from_iso8601(from, NULL);
    g_autoptr(GDateTime) end = g_date_time_new_from_iso8601(to, NULL);
    return g_date_time_compare(start, end) > 0;
}

void handle_usage(struct request *request)
{
    const char *from = field_text(request->fields, "from"), *to = field_text(request->fields, "to");
    if (from && to && is_backwards(from, to))
        request_reject_field(request, "from must not be later than to");
    else if (!request_hold(request, &request->services->reports, limits))
        request_refuse(request, REFUSAL_OVERLOADED);
    else
        submit_report(request, on_usage);
}
