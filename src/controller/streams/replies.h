/* What several kinds of stream do alike. */
#pragma once

#include "controller/streams/stream.h"

/* For what a host should answer at once, and on top of an exec's own timeout. */
enum { ANSWER_WITHIN_MS = 120000, RESULT_SLACK_MS = 15000 };

/* A message for the host: that type, and those of the request's fields that are named. */
json_t *message_from_fields(const char *type, const json_t *fields, const char *const *names);

/* Starts a reply whose bytes a sandbox has chosen, in such a way that no browser will run them.
 * length is -1 if it is not known. */
void begin_sandbox_body(struct stream *stream, int status, const char *content_type,
                        int64_t length);

void add_number_header(struct stream *stream, const char *name, int64_t value);

/* These fit a stream_kind. They send output as the body, end that body, and answer 204. */
void pass_output(struct stream *stream, enum frame_kind kind, const char *bytes, size_t size);
void end_body(struct stream *stream, json_t *last);
void reply_with_nothing(struct stream *stream, json_t *last);

/* Ends a reply of server-sent events with an `error`. Fits tell_error. */
void send_error_event(struct stream *stream, const char *code, const char *words);

/* The members of an exec's record that a client is shown. */
json_t *exec_record(const json_t *message);

/* A new id for an exec. */
json_t *new_exec_id(void);
