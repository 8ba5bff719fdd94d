#include "microvm/host/monitor.h"

#include "microvm/host/sockets.h"

#include <err.h>
#include <glib.h>
#include <jansson.h>

static json_t *next_message(FILE *monitor)
{
    json_t *message = json_loadf(monitor, JSON_DISABLE_EOF_CHECK, NULL);
    if (!message)
        errx(EXIT_RUNTIME, "qemu has exited");
    const char *refusal = NULL;
    if (json_unpack(message, "{s:{s:s}}", "error", "desc", &refusal) == 0)
        errx(EXIT_RUNTIME, "qemu: %s", refusal);
    return message;
}

static void send_request(FILE *monitor, const char *request, const char *arguments)
{
    dprintf(fileno(monitor), "{\"execute\": \"%s\", \"arguments\": %s}\n", request, arguments);
}

static json_t *ask(FILE *monitor, const char *request, const char *arguments)
{
    send_request(monitor, request, arguments);
    for (;;) {
        json_auto_t *message = next_message(monitor);
        if (json_object_get(message, "return"))
            return json_incref(json_object_get(message, "return"));
    }
}

void monitor_execute(FILE *monitor, const char *request, const char *arguments)
{
    json_decref(ask(monitor, request, arguments));
}

bool monitor_guest_runs(void)
{
    FILE *monitor = monitor_open();
    json_auto_t *status = ask(monitor, "query-status", "{}");
    fclose(monitor);
    return json_is_true(json_object_get(status, "running"));
}

FILE *monitor_open(void)
{
    FILE *monitor = fdopen(guest_socket_connect(SOCKET_MONITOR), "r");
    if (!monitor)
        err(EXIT_RUNTIME, "cannot read from qemu");
    monitor_execute(monitor, "qmp_capabilities", "{}");
    return monitor;
}

void monitor_migrate(FILE *monitor, const char *request, const char *uri)
{
    monitor_execute(monitor, "migrate-set-capabilities",
                    "{\"capabilities\": [{\"capability\": \"x-ignore-shared\", \"state\": true},"
                    " {\"capability\": \"events\", \"state\": true}]}");
    g_autofree char *arguments = g_strdup_printf("{\"uri\": \"%s\"}", uri);
    send_request(monitor, request, arguments);
    for (;;) {
        json_auto_t *message = next_message(monitor);
        const char *status = "";
        json_unpack(message, "{s:{s:s}}", "data", "status", &status);
        if (g_str_equal(status, "failed"))
            errx(EXIT_RUNTIME, "qemu's %s failed", request);
        if (g_str_equal(status, "completed"))
            return;
    }
}
