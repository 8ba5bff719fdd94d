#include "http/replies.h"

#include "http/limits.h"

static const struct status {
    int number;
    const char *phrase, *code, *message;
    size_t limit; /* ends the message, unless it is 0 */
} statuses[] = {
    { 200, "OK" },
    { 101, "Switching Protocols" },
    { 201, "Created" },
    { 202, "Accepted" },
    { 204, "No Content" },
    { 206, "Partial Content" },
    { 400, "Bad Request", "bad_request",
      "the request is not valid HTTP, or its URL and headers are over the limit in bytes",
      HTTP_MAX_HEADER_BYTES },
    { 401, "Unauthorized" },
    { 403, "Forbidden" },
    { 404, "Not Found" },
    { 405, "Method Not Allowed" },
    { 408, "Request Timeout", "request_timeout",
      "the request arrived too slowly; send it whole within the limit in milliseconds",
      HTTP_TRANSFER_DEADLINE_MS },
    { 409, "Conflict" },
    { 410, "Gone" },
    { 413, "Content Too Large", "too_large", "the body is too large for the limit in bytes",
      HTTP_MAX_BODY_BYTES },
    { 416, "Range Not Satisfiable" },
    { 417, "Expectation Failed", "bad_request", "the Expect header can only be 100-continue" },
    { 426, "Upgrade Required" },
    { 429, "Too Many Requests" },
    { 500, "Internal Server Error" },
    { 501, "Not Implemented", "unknown_method",
      "the method must be GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS" },
    { 502, "Bad Gateway" },
    { 503, "Service Unavailable", "overloaded",
      "too many large requests and replies are under way; try again shortly" },
    { 507, "Insufficient Storage" },
    { 0, "" },
};

static const struct status *find_status(int number)
{
    const struct status *status = statuses;

    while (status->number && status->number != number)
        status++;
    return status;
}

const char *reply_phrase(int status)
{
    return find_status(status)->phrase;
}

GString *reply_refusal(int status)
{
    const struct status *refusal = find_status(status);
    g_autoptr(GString) body = g_string_new(NULL);
    GString *reply = g_string_new(NULL);

    g_string_printf(body, "{\"error\":\"%s", refusal->message);
    if (refusal->limit)
        g_string_append_printf(body, ", %zu", refusal->limit);
    g_string_append_printf(body, "\",\"code\":\"%s\"}\n", refusal->code);
    g_string_printf(reply,
                    "HTTP/1.1 %d %s\r\nContent-Type: application/json\r\n"
                    "Content-Length: %zu\r\n%sConnection: close\r\n\r\n%s",
                    status, refusal->phrase, body->len, status == 503 ? "Retry-After: 1\r\n" : "",
                    body->str);
    return reply;
}
