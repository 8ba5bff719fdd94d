/* What a stream carries between a controller and a host, and on to tenure-helper in a sandbox: a
 * byte for the kind, three for the length with the highest first, and then that many bytes.
 * docs/host-protocol.md lists the messages. Controllers and hosts of different releases meet here,
 * so add kinds only at the end; one that is not known is skipped. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define STREAM_PROTOCOL "tenure-stream"

enum frame_kind {
    FRAME_INPUT, /* to the host; an empty one ends the input */
    FRAME_STDOUT,
    FRAME_STDERR,
    FRAME_MESSAGE, /* a JSON object with a "type" */
    FRAME_LAST,    /* the same, from the host, and nothing follows */
    FRAME_PING,
};

enum {
    FRAME_HEADER_BYTES = 4,
    FRAME_DATA_MAX_BYTES = 128 << 10,  /* and of any frame from a host */
    FRAME_NEWS_MAX_BYTES = 16 << 10,   /* a message from a host */
    FRAME_REQUEST_MAX_BYTES = 8 << 20, /* a message to one */
};

void frame_put_header(uint8_t header[FRAME_HEADER_BYTES], enum frame_kind kind, size_t size);
size_t frame_size(const uint8_t header[FRAME_HEADER_BYTES]);

/* Appends a whole frame. Takes the reference to the message. */
void frame_append_message(GString *bytes, enum frame_kind kind, json_t *message);

/* {"type": "error", "code": code, "error": ...}. The words may quote any bytes. */
json_t *frame_error(const char *code, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Reads frames from bytes that come in any pieces, and keeps only those of a message. */
struct frame_reader {
    size_t message_max_bytes; /* all else starts as zero */
    uint8_t header[FRAME_HEADER_BYTES];
    size_t header_bytes, left_bytes;
    GString *message;
};

struct frame_piece {
    enum frame_kind kind;
    const char *bytes; /* of data: some of a frame, or nothing for an empty frame */
    size_t size;
    json_t *message; /* for the caller to free */
};

enum frame_found { FRAME_NONE_YET, FRAME_FOUND, FRAME_MALFORMED };

/* Moves *bytes and *size past what it has taken. FRAME_NONE_YET means that it has taken all. */
enum frame_found frame_read(struct frame_reader *reader, const char **bytes, size_t *size,
                            struct frame_piece *piece);
void frame_reader_clear(struct frame_reader *reader);
