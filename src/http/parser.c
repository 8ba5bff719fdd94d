#include "http/parser.h"

#include <string.h>

#include "http/limits.h"

/* Line endings do not count towards the limit. Each target, name and value earns a byte for them,
 * which leaves three over. */
enum { USUAL_HEAD_BYTES = 255, FRAMING_MAX_BYTES = HTTP_MAX_HEADER_BYTES + 3 };

const char *message_header(const struct message *message, const char *name)
{
    if (!message->head)
        return NULL;
    const char *end = message->head->str + message->head->len;
    for (const char *at = strchr(message->head->str, '\0') + 1; at < end;) {
        const char *value = strchr(at, '\0') + 1;
        if (g_ascii_strcasecmp(at, name) == 0)
            return value;
        at = strchr(value, '\0') + 1;
    }
    return NULL;
}

size_t message_bytes(const struct message *message)
{
    return (message->head ? message->head->len : 0) + (message->body ? message->body->len : 0);
}

void message_clear(struct message *message)
{
    if (message->head)
        g_string_free(g_steal_pointer(&message->head), TRUE);
    if (message->body)
        g_string_free(g_steal_pointer(&message->body), TRUE);
}

static struct parser *parser_of(llhttp_t *state)
{
    return (struct parser *)state;
}

static int refuse(struct parser *parser, int status)
{
    parser->refusal = status;
    return -1;
}

/* Trailers come the same way as headers, and are dropped. */
static int on_text(llhttp_t *state, const char *bytes, size_t size)
{
    struct parser *parser = parser_of(state);

    if (parser->has_head)
        return 0;
    if (!parser->message.head)
        parser->message.head = g_string_sized_new(USUAL_HEAD_BYTES);
    g_string_append_len(parser->message.head, bytes, (gssize)size);
    return 0;
}

/* llhttp is told to be lenient, so that lines may end as they do when typed by hand. That would
 * also let a space into a name, and any byte into a value. */
static int on_name(llhttp_t *state, const char *bytes, size_t size)
{
    return memchr(bytes, ' ', size) ? -1 : on_text(state, bytes, size);
}

static int on_value(llhttp_t *state, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (g_ascii_iscntrl(bytes[i]) && bytes[i] != '\t')
            return -1;
    }
    return on_text(state, bytes, size);
}

static int on_text_end(llhttp_t *state)
{
    struct parser *parser = parser_of(state);
    GString *head = parser->message.head;

    parser->framing_bytes -= !parser->has_head;
    while (!parser->has_head &&
           (head->str[head->len - 1] == ' ' || head->str[head->len - 1] == '\t'))
        head->len--;
    return on_text(state, "", 1);
}

static bool is_served(uint8_t method)
{
    return method == HTTP_GET || method == HTTP_HEAD || method == HTTP_POST || method == HTTP_PUT ||
           method == HTTP_PATCH || method == HTTP_DELETE || method == HTTP_OPTIONS;
}

static int on_head(llhttp_t *state)
{
    struct parser *parser = parser_of(state);
    struct message *message = &parser->message;
    const char *expectation = message_header(message, "Expect");

    parser->has_head = true;
    if (state->http_major != 1)
        return refuse(parser, 400);
    if (!is_served(state->method))
        return refuse(parser, 501);
    if (expectation && g_ascii_strcasecmp(expectation, "100-continue") != 0)
        return refuse(parser, 417);
    message->length =
        state->flags & F_CHUNKED ? -1 : (int64_t)MIN(state->content_length, INT64_MAX);
    message->method = state->method;
    message->is_http_1_0 = state->http_minor == 0;
    message->keeps_alive = llhttp_should_keep_alive(state);
    message->awaits_continue = expectation && message->length && !message->is_http_1_0;
    return HPE_PAUSED;
}

static bool has_room(const struct parser *parser, uint64_t more_bytes)
{
    const GString *body = parser->message.body;

    return parser->sink || more_bytes <= HTTP_MAX_BODY_BYTES - (body ? body->len : 0);
}

static int on_chunk(llhttp_t *state)
{
    struct parser *parser = parser_of(state);

    return has_room(parser, state->content_length) ? 0 : refuse(parser, 413);
}

static int on_body(llhttp_t *state, const char *bytes, size_t size)
{
    struct parser *parser = parser_of(state);
    struct message *message = &parser->message;

    parser->framing_bytes = 0;
    if (!has_room(parser, size))
        return refuse(parser, 413);
    if (parser->sink)
        parser->sink(parser->owner, bytes, size);
    else if (message->body)
        g_string_append_len(message->body, bytes, (gssize)size);
    else
        message->body = g_string_new_len(bytes, (gssize)size);
    return 0;
}

static int on_request(llhttp_t *state)
{
    parser_of(state)->has_head = false;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {
    .on_url = on_text,
    .on_url_complete = on_text_end,
    .on_header_field = on_name,
    .on_header_field_complete = on_text_end,
    .on_header_value = on_value,
    .on_header_value_complete = on_text_end,
    .on_headers_complete = on_head,
    .on_chunk_header = on_chunk,
    .on_body = on_body,
    .on_message_complete = on_request,
};

void parser_reset(struct parser *parser)
{
    message_clear(&parser->message);
    *parser = (struct parser){ 0 };
    llhttp_init(&parser->state, HTTP_REQUEST, &settings);
    llhttp_set_lenient_headers(&parser->state, true);
}

static bool starts_with_a_method(const char *bytes, size_t size)
{
    size_t length = 0;

    while (length < size && g_ascii_isupper(bytes[length]))
        length++;
    return length > 0 && length < size && bytes[length] == ' ';
}

enum parsed parser_feed(struct parser *parser, const char **bytes, size_t *size)
{
    size_t offered = *size;

    if (!parser->has_head)
        offered = MIN(offered, FRAMING_MAX_BYTES - parser->framing_bytes);
    parser->framing_bytes += offered;
    llhttp_errno_t result = llhttp_execute(&parser->state, *bytes, offered);

    if (result == HPE_PAUSED) {
        size_t taken = (size_t)(llhttp_get_error_pos(&parser->state) - *bytes);
        *bytes += taken;
        *size -= taken;
        parser->framing_bytes = 0;
        llhttp_resume(&parser->state);
        return parser->has_head ? PARSED_HEAD : PARSED_REQUEST;
    }
    if (result == HPE_OK && parser->framing_bytes < FRAMING_MAX_BYTES) {
        *bytes += offered;
        *size -= offered;
        return PARSED_ALL;
    }
    if (result == HPE_INVALID_METHOD && starts_with_a_method(*bytes, *size))
        parser->refusal = 501;
    if (!parser->refusal)
        parser->refusal = 400;
    return PARSED_BADLY;
}
