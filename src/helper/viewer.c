#include "helper/viewer.h"

#include "shim/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void viewer_open(struct viewer *viewer, int in, int out, int tether, uint64_t position)
{
    viewer->in = in;
    viewer->out = out;
    viewer->tether = tether;
    viewer->position = position;
    viewer->is_leaving = false;
    viewer->outbox = g_string_new(NULL);
    viewer->reader = (struct frame_reader){ FRAME_NEWS_MAX_BYTES };
    fcntl(in, F_SETFL, O_NONBLOCK);
    fcntl(out, F_SETFL, O_NONBLOCK);
}

bool viewer_is_open(const struct viewer *viewer)
{
    return viewer->outbox != NULL;
}

void viewer_close(struct viewer *viewer)
{
    close_fd(&viewer->in);
    close_fd(&viewer->out);
    close_fd(&viewer->tether);
    frame_reader_clear(&viewer->reader);
    g_string_free(g_steal_pointer(&viewer->outbox), TRUE);
    viewer->unread_bytes = viewer->input.size = 0;
}

void viewer_tell(struct viewer *viewer, json_t *message)
{
    frame_append_message(viewer->outbox, FRAME_MESSAGE, message);
}

void viewer_dismiss(struct viewer *viewer, json_t *last)
{
    if (viewer->is_leaving)
        json_decref(last);
    else
        frame_append_message(viewer->outbox, FRAME_LAST, last);
    viewer->is_leaving = true;
}

bool viewer_flush(struct viewer *viewer)
{
    if (viewer->outbox->len == 0)
        return true;
    ssize_t done = write(viewer->out, viewer->outbox->str, viewer->outbox->len);
    g_string_erase(viewer->outbox, 0, MAX(done, 0));
    return done >= 0 || errno == EAGAIN;
}

bool viewer_fill(struct viewer *viewer)
{
    ssize_t got = read(viewer->in, viewer->inbox, sizeof viewer->inbox);
    viewer->unread = viewer->inbox;
    viewer->unread_bytes = (size_t)MAX(got, 0);
    return got > 0 || (got < 0 && errno == EAGAIN);
}
