#include "controller/handlers/exec_output.h"

#include <string.h>

/* A sandbox can claim any duration, and it must fit an integer. */
#define DURATION_MAX_MS 1e15

const char *const stream_names[] = { "stdout", "stderr" };

/* The length without a last character whose other bytes have not come. */
static size_t whole_characters(const GByteArray *bytes)
{
    for (size_t back = 1; back <= 3 && back <= bytes->len; back++) {
        const unsigned char *start = bytes->data + bytes->len - back;
        if ((*start & 0xc0) != 0x80)
            return *start >= 0xc2 && (size_t)g_utf8_skip[*start] > back ? bytes->len - back
                                                                        : bytes->len;
    }
    return bytes->len;
}

static json_t *take_one(const struct request *request, GByteArray *bytes, bool more_was_written)
{
    bool exact = strcmp(field_text(request->fields, "encoding"), "base64") == 0;
    size_t size = !exact && more_was_written ? whole_characters(bytes) : bytes->len;
    g_autofree char *text = !size   ? g_strdup("")
                            : exact ? g_base64_encode(bytes->data, size)
                                    : g_utf8_make_valid((const char *)bytes->data, (ssize_t)size);
    g_byte_array_remove_range(bytes, 0, (unsigned)size);
    return json_string(text);
}

json_t *exec_take_output(const struct request *request, GByteArray **output, bool more_was_written)
{
    json_t *both = json_object();
    for (int i = 0; i < STREAM_COUNT; i++)
        json_object_set_new(both, stream_names[i], take_one(request, output[i], more_was_written));
    return both;
}

void exec_send_chunks(struct request *request, GByteArray **output, bool is_last)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        json_auto_t *chunk = take_one(request, output[i], !is_last);
        if (json_string_length(chunk))
            send_event(request, stream_names[i], json_pack("{s:O}", "chunk", chunk));
    }
}

json_t *exec_exit_document(const json_t *result)
{
    double duration_ms = CLAMP(field_number(result, "duration_ms"), 0, DURATION_MAX_MS);
    return json_pack("{s:I, s:I, s:b, s:b}", "exit_code", field_integer(result, "exit_code"),
                     "duration_ms", (json_int_t)duration_ms, "timed_out",
                     field_flag(result, "timed_out"), "truncated", field_flag(result, "truncated"));
}

void send_event(struct request *request, const char *name, json_t *event)
{
    g_autofree char *data = json_dumps(event, JSON_COMPACT);
    call_stream_send(request->call, NULL, name, data);
    json_decref(event);
}
