/* Frames on a descriptor that blocks, for those who have a thread or a process to a stream. Each
 * function fails once the other end has gone. SIGPIPE must be ignored. */
#pragma once

#include "stream/frame.h"

bool write_all(int fd, const void *bytes, size_t size);

/* In as many frames as it takes. */
bool frame_write(int fd, enum frame_kind kind, const void *bytes, size_t size);

/* Takes the reference to the message. */
bool frame_write_message(int fd, enum frame_kind kind, json_t *message);

/* The next message, or NULL. It reads not a byte further. */
json_t *frame_await_message(int fd);

/* The size of the next piece of input, which stays in *bytes until the next call. 0 at its proper
 * end, and -1 if the stream was cut before that. For one thread of a process. */
ssize_t frame_await_input(int fd, const void **bytes);
