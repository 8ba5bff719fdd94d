#include "helper/replies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void say_started(json_t *members)
{
    json_object_set_new(members, "type", json_string("started"));
    if (!frame_write_message(STREAM_OUT, FRAME_MESSAGE, members))
        _exit(EXIT_FAILURE);
}

void send_output(const void *bytes, size_t size)
{
    if (!frame_write(STREAM_OUT, FRAME_STDOUT, bytes, size))
        _exit(EXIT_FAILURE);
}

void send_json(json_t *value)
{
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(value);
    send_output(text, strlen(text));
}

json_t *last_done(void)
{
    return json_pack("{ss}", "type", "done");
}

json_t *last_read_error(const char *path)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return frame_error("not_found", "the sandbox has no such file: %s", path);
    return frame_error(errno == EIO ? "command_failed" : "bad_path", "cannot read %s: %s", path,
                       strerror(errno));
}

json_t *last_write_error(const char *path)
{
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    return frame_error(is_full        ? "no_space"
                       : errno == EIO ? "command_failed"
                                      : "bad_path",
                       "cannot write %s: %s", path, strerror(errno));
}

json_t *text_of(const char *bytes)
{
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    return json_string(text);
}
