/* Requests as a connection reads them, which must not depend on where they are cut. */
#include "fuzz.h"
#include "http/parser.h"

static void record(GString *found, const struct message *message)
{
    const char *host = message_header(message, "Host");

    g_string_append_len(found, message->head->str, (gssize)message->head->len);
    g_string_append_printf(found, "%s %d", host ? host : "", message->keeps_alive);
    if (message->body)
        g_string_append_len(found, message->body->str, (gssize)message->body->len);
}

static GString *read_in_pieces(const uint8_t *data, size_t size, size_t piece_size)
{
    struct parser parser = { 0 };
    GString *found = g_string_new(NULL);
    const char *bytes = (const char *)data, *end = bytes + size;

    parser_reset(&parser);
    for (enum parsed last = PARSED_ALL;
         last != PARSED_BADLY && (bytes < end || last == PARSED_HEAD);) {
        size_t left = MIN(piece_size, (size_t)(end - bytes));
        last = parser_feed(&parser, &bytes, &left);
        if (last == PARSED_REQUEST) {
            record(found, &parser.message);
            parser_reset(&parser);
        }
    }
    message_clear(&parser.message);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_whole_and_cut(read_in_pieces, data, size);
    return 0;
}
