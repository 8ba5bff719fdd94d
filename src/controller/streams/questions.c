/* The streams that carry one short question and its answer. */
#include "controller/streams/replies.h"
#include "controller/streams/routes.h"

static void ask(struct request *request, const struct stream_kind *kind, const char *type)
{
    static const char *const passed[] = { "path", "recursive", NULL };
    json_t *message = type ? message_from_fields(type, request->fields, passed) : NULL;
    stream_open(request, (struct stream_order){ kind, NULL, message, ANSWER_WITHIN_MS });
}

/* A listing can be of any size, so it is passed on as it comes, and never parsed here. */
static void start_document(struct stream *stream, const json_t *message)
{
    (void)message;
    begin_sandbox_body(stream, 200, "application/json", -1);
}

static const struct stream_kind document = {
    .started = start_document,
    .output = pass_output,
    .ended = end_body,
};

static const struct stream_kind file_document = {
    .reads_files = true,
    .started = start_document,
    .output = pass_output,
    .ended = end_body,
};

void handle_list_execs(struct request *request)
{
    ask(request, &document, "list_execs");
}

void handle_list_directory(struct request *request)
{
    ask(request, &file_document, "list");
}

void handle_stat(struct request *request)
{
    ask(request, &file_document, "stat");
}

void handle_remove_file(struct request *request)
{
    static const struct stream_kind kind = { .ended = reply_with_nothing };
    ask(request, &kind, "remove");
}

static void reply_with_stats(struct stream *stream, json_t *last)
{
    static const char *const names[] = { "cpu_used",     "cpu_seconds", "memory_mb_used",
                                         "disk_mb_used", "processes",   NULL };
    call_reply_json(stream_close(stream)->call, 200, fields_picked(last, names));
}

void handle_stats(struct request *request)
{
    static const struct stream_kind kind = { "stats", .ended = reply_with_stats };
    ask(request, &kind, NULL);
}
