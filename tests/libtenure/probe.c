/* Lets a test work libtenure: it takes orders on standard input, and prints what happens, both as
 * JSON. Usage: probe client|loop|thread URLS [CA_FILE]. The host's id is "probe". */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenure/tenure.h>

static struct tenure_client *client;
static struct tenure_leaser *leaser;
static struct tenure_call *latest;

static void print(const char *event, json_t *fields)
{
    json_object_set_new(fields, "event", json_string(event));
    json_object_set_new(fields, "now_ms", json_integer(tenure_now_ms()));
    char *line = json_dumps(fields, 0);
    printf("%s\n", line);
    fflush(stdout);
    free(line);
    json_decref(fields);
}

static json_t *describe_lease(const struct tenure_lease *lease)
{
    return json_pack("{sb sI sI sI sI sI sI}", "may_act", lease->may_act, "term", lease->term,
                     "generation", lease->generation, "sent_ms", lease->sent_ms, "ttl_ms",
                     lease->ttl_ms, "interval_ms", lease->interval_ms, "latency_ms",
                     lease->latency_ms);
}

static void on_lease(void *context, const struct tenure_lease *lease)
{
    (void)context;
    print("renewed", describe_lease(lease));
}

static void on_regained(void *context, const struct tenure_lease *lease)
{
    (void)context;
    print("regained", describe_lease(lease));
}

static void on_fenced(void *context, const char *cause)
{
    (void)context;
    print("fenced", json_pack("{ss sb}", "cause", cause, "may_act", tenure_may_act(leaser, NULL)));
}

static void on_reply(void *event, const struct tenure_reply *reply)
{
    print(event, json_pack("{si sb ss ss sO? ss?}", "status", reply->status, "unsent",
                           reply->unsent, "code", reply->code, "error", reply->error, "json",
                           reply->json, "body", reply->body));
}

static void on_piece(void *context, const char *bytes, size_t size)
{
    (void)context;
    print("piece", json_pack("{ss%}", "text", bytes, size));
}

static void send_request(json_t *order)
{
    struct tenure_request request = {
        .path = json_string_value(json_object_get(order, "path")),
        .json = json_object_get(order, "body"),
        .timeout_ms = json_integer_value(json_object_get(order, "timeout_ms")),
        .raw = json_object_get(order, "raw"),
        .at_most_once = json_object_get(order, "at_most_once"),
        .stream = json_object_get(order, "stream") ? on_piece : NULL,
        .done = on_reply,
        .context = "reply",
    };
    latest = tenure_client_send(client, &request);
}

static void obey(json_t *order)
{
    const char *token = json_string_value(json_object_get(order, "token"));
    if (json_object_get(order, "path"))
        send_request(order);
    if (json_object_get(order, "cancel"))
        tenure_call_cancel(latest);
    if (token && leaser)
        tenure_leaser_set_token(leaser, token);
    if (token)
        tenure_client_set_token(client, token);
    if (json_object_get(order, "look")) {
        struct tenure_lease lease = tenure_leaser_lease(leaser);
        print("look", describe_lease(&lease));
    }
}

/* Until standard input ends. */
static void serve(int leaser_fd)
{
    struct pollfd fds[] = {
        { STDIN_FILENO, POLLIN },
        { tenure_client_fd(client), POLLIN },
        { leaser_fd, POLLIN },
    };
    while (poll(fds, 3, -1) >= 0) {
        if (fds[0].revents) {
            json_auto_t *order = json_loadfd(STDIN_FILENO, JSON_DISABLE_EOF_CHECK, NULL);
            if (!order)
                return;
            obey(order);
        }
        if (fds[1].revents)
            tenure_client_step(client);
        if (fds[2].revents)
            tenure_leaser_step(leaser);
    }
}

int main(int argc, char **argv)
{
    char error[TENURE_ERROR_SIZE];
    if (argc < 3)
        return 2;
    struct tenure_leaser_options options = {
        .endpoint = { .urls = argv[2], .ca_file = argv[3] },
        .agent_id = "probe",
        .holder = "this-boot",
        .renewed = on_lease,
        .failed = on_reply,
        .fenced = on_fenced,
        .regained = on_regained,
        .context = "failed",
    };
    client = tenure_client_new(&options.endpoint, error);
    if (!client) {
        fprintf(stderr, "%s\n", error);
        return 2;
    }
    if (strcmp(argv[1], "client") != 0)
        leaser = tenure_leaser_new(&options, error);
    if (strcmp(argv[1], "thread") == 0)
        tenure_leaser_start_thread(leaser);

    serve(strcmp(argv[1], "loop") == 0 ? tenure_leaser_fd(leaser) : -1);
    if (leaser) {
        bool released = tenure_leaser_stop(leaser);
        print("stopped",
              json_pack("{sb sb}", "released", released, "may_act", tenure_may_act(leaser, NULL)));
    }
    tenure_leaser_free(leaser);
    tenure_client_free(client);
    return 0;
}
