/* Takes a call to its handler: finds the route, admits the caller, and checks the fields. */
#include <string.h>

#include "controller/routes.h"
#include "controller/schemas.h"

/* Past this, clients are told to come back, so that hosts are still served on time. */
enum { CLIENT_REQUESTS_MAX = 4096 };

/* If `parameters` is not NULL, the segments that stand at each {name} are put in it. */
static bool path_matches(const char *pattern, char *const *segments, json_t *parameters)
{
    for (; *segments; segments++) {
        if (*pattern++ != '/')
            return false;
        size_t length = strcspn(pattern, "/");
        if (*pattern != '{') {
            if (strncmp(pattern, *segments, length) != 0 || (*segments)[length])
                return false;
        } else if (parameters) {
            json_object_setn_new_nocheck(parameters, pattern + 1, length - 2,
                                         json_string(*segments));
        }
        pattern += length;
    }
    return !*pattern || strcmp(pattern, "/") == 0;
}

static void refuse_unrouted(struct call *call)
{
    g_autoptr(GString) allowed = g_string_new(NULL);
    for (const struct route *route = routes; route->method; route++)
        if (path_matches(route->path, call_path(call), NULL))
            g_string_append_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);

    g_autofree char *path = g_strjoinv("/", (char **)call_path(call));
    if (allowed->len) {
        call_add_header(call, "Allow", allowed->str);
        call_fail(call, 405, "method_not_allowed", "/%.256s takes %s, not %s", path, allowed->str,
                  call_method(call));
    } else {
        call_fail(call, 404, "not_found", "there is no route /%.256s; docs/api.md lists them",
                  path);
    }
}

static const struct route *find_route(struct call *call)
{
    const char *method = call_method(call);
    for (const struct route *route = routes; route->method; route++)
        if (strcmp(route->method, method) == 0 && path_matches(route->path, call_path(call), NULL))
            return route;
    return NULL;
}

static char *check_path(struct request *request)
{
    const char *name;
    json_t *value;
    path_matches(request->route->path, call_path(request->call), request->fields);
    json_object_foreach (request->fields, name, value)
        if (!is_id(json_string_value(value)))
            return g_strdup_printf("the %s in the path must be up to 128 letters, digits, dots, "
                                   "dashes and underscores, starting with a letter or digit",
                                   name);
    return NULL;
}

/* False if the call has been finished with the reason. */
static bool read_fields(struct request *request)
{
    const struct route *route = request->route;
    json_t **ignored = route->role == ROLE_HOST ? &request->ignored : NULL;
    g_autofree char *error = check_path(request);

    /* Probes and scrapers add parameters of their own to the routes outside /v1. */
    if (!error && g_str_has_prefix(route->path, "/v1/"))
        error = fields_check(route->query ? route->query : no_fields, call_query(request->call),
                             true, request->fields, ignored);
    if (!error && route->body) {
        json_auto_t *body = call_json(request->call, route->body_max_bytes ? route->body_max_bytes
                                                                           : BODY_MAX_BYTES);
        if (!body)
            return false;
        error = fields_check(route->body, body, false, request->fields, ignored);
    }
    if (error)
        request_reject_field(request, error);
    return !error;
}

static void request_free(void *pointer)
{
    struct request *request = pointer;
    request->controller->client_requests -= request->route->role == ROLE_CLIENT;
    json_decref(request->fields);
    json_decref(request->ignored);
    g_free(request);
}

void dispatch(struct call *call, void *context)
{
    struct controller *controller = context;
    if (call_refuse_forged(call))
        return;
    const struct route *route = find_route(call);
    if (!route) {
        refuse_unrouted(call);
        return;
    }

    struct request *request = g_new(struct request, 1);
    *request = (struct request){ controller, call, route, json_object() };
    call_set_data(call, request, request_free);
    controller->client_requests += route->role == ROLE_CLIENT;

    if (controller->stopping) {
        request_refuse(request, "stopping");
    } else if (route->role == ROLE_CLIENT && controller->client_requests > CLIENT_REQUESTS_MAX) {
        request_refuse(request, "overloaded");
    } else if (read_fields(request)) {
        if (route->role == ROLE_HOST)
            call_trust(call);
        route->handle(request);
    }
}
