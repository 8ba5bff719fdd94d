/* How connections hand their requests to the server. */
#pragma once

#include <stdbool.h>

struct connection;
struct message;

struct arrivals {
    /* Asked of a request with a body that is not small, once its head has come. If so, it is handed
     * over at once, and the handler asks for the body. */
    bool (*goes_ahead)(const struct message *message, void *context);
    /* Must call turn_begin. */
    void (*arrived)(struct connection *connection, void *context);
    void *context;
};
