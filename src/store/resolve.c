#include "store/resolve.h"

#include <glib.h>
#include <limits.h>
#include <netdb.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

#include "store/reply_timer.h"

/* A resolver that hangs must not collect a thread for every attempt. */
enum { THREADS_MAX = 64 };
static int threads;

struct name_lookup {
    struct event *answered;
    resolved_fn *done;
    void *caller;
};

struct name_question {
    char *name;
    int reply_fd;
};

static void *ask(void *argument)
{
    struct name_question *question = argument;
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found = NULL;
    GString *reply = g_string_new(NULL);

    if (getaddrinfo(question->name, NULL, &hints, &found) == 0) {
        char text[NI_MAXHOST];
        for (struct addrinfo *one = found; one && reply->len < PIPE_BUF / 2; one = one->ai_next)
            if (!getnameinfo(one->ai_addr, one->ai_addrlen, text, sizeof text, NULL, 0,
                             NI_NUMERICHOST))
                g_string_append_printf(reply, "%s%s", reply->len ? " " : "", text);
        freeaddrinfo(found);
    }
    send(question->reply_fd, reply->str, reply->len, MSG_NOSIGNAL);

    close(question->reply_fd);
    g_string_free(reply, true);
    g_free(question->name);
    g_free(question);
    g_atomic_int_add(&threads, -1);
    return NULL;
}

static void on_answer(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct name_lookup lookup = *(struct name_lookup *)argument;
    char reply[PIPE_BUF];
    ssize_t size = recv(fd, reply, sizeof reply - 1, 0);
    reply[MAX(size, 0)] = '\0';
    lookup_cancel(argument);
    lookup.done(lookup.caller, g_strsplit(reply, " ", 0));
}

struct name_lookup *lookup_start(struct event_base *base, const char *name, resolved_fn *done,
                                 void *caller)
{
    int ends[2];
    if (g_atomic_int_get(&threads) >= THREADS_MAX ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;

    struct name_question *question = g_new(struct name_question, 1);
    *question = (struct name_question){ g_strdup(name), ends[1] };
    g_atomic_int_inc(&threads);
    g_thread_unref(g_thread_new("lookup", ask, question));

    struct name_lookup *lookup = g_new(struct name_lookup, 1);
    *lookup =
        (struct name_lookup){ event_new(base, ends[0], EV_READ, on_answer, lookup), done, caller };
    event_add(lookup->answered, NULL);
    return lookup;
}

bool lookup_has_answer(const struct name_lookup *lookup)
{
    return socket_is_ready(lookup->answered);
}

void lookup_cancel(struct name_lookup *lookup)
{
    int fd = event_get_fd(lookup->answered);
    event_free(lookup->answered);
    close(fd);
    g_free(lookup);
}
