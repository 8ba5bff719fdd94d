#include "controller/api/dispatch.h"

#include <string.h>

#include "base/clock.h"
#include "base/id.h"
#include "controller/api/route_fields.h"
#include "controller/api/routes.h"
#include "controller/api/turnstile.h"
#include "controller/background/refused_hosts.h"
#include "http/websocket.h"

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

static const struct route *find_route(const char *method, char *const *path)
{
    for (const struct route *route = routes; route->method; route++)
        if (strcmp(route->method, method) == 0 && path_matches(route->path, path, NULL))
            return route;
    return NULL;
}

bool dispatch_streams_body(const char *method, char *const *path)
{
    const struct route *route = find_route(method, path);
    return route && route->streams_body;
}

static char *check_path(struct request *request)
{
    const char *name;
    json_t *value;
    json_object_foreach (request->fields, name, value)
        if (!is_id(json_string_value(value)))
            return g_strdup_printf("the %s in the path must be " ID_RULE, name);
    return NULL;
}

static bool is_for_hosts(const struct route *route)
{
    return route->roles == ROLE_HOST || route->roles == ROLE_JOIN;
}

/* False if the call has been finished with the reason. */
static bool read_fields(struct request *request)
{
    const struct route *route = request->route;
    json_t **ignored = is_for_hosts(route) ? &request->ignored : NULL;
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
        call_forget_request(request->call);
        error = fields_check(route->body, body, false, request->fields, ignored);
    }
    if (error)
        request_reject_field(request, error);
    return !error;
}

/* False if the call has been finished with the reason. */
static bool authorize(struct request *request)
{
    const struct principal *principal = request->principal;
    const struct route *route = request->route;
    if (principal->role != ROLE_ADMIN && !(route->roles & principal->role)) {
        call_fail(request->call, 403, "forbidden", "a token with the role %s may not %s %s",
                  role_name(principal->role), route->method, route->path);
        return false;
    }
    const char *host = field_text(request->fields, "agent_id");
    if (principal->agent_id && host && strcmp(host, principal->agent_id) != 0) {
        request_refuse(request, REFUSAL_OTHER_HOST);
        return false;
    }
    return true;
}

/* Statements on sandboxes find nothing unless the item says whose they may be (42_projects.sql),
 * and name the actor in events. While no token exists, everyone is an admin. */
static void add_caller(struct request *request)
{
    const struct principal *principal = request->principal;
    if (request->route->roles == ROLE_HOST)
        return;
    if (principal)
        json_object_set_new(request->fields, "actor", json_string(principal->name));
    if (request_own_project(request))
        json_object_set_new(request->fields, "project", json_string(request_own_project(request)));
    else if (request->route->roles & ROLE_CLIENT)
        json_object_set_new(request->fields, "all_projects", json_true());
    if (principal && principal->role & (ROLE_READ_ONLY | ROLE_OPERATOR))
        json_object_set_new(request->fields, "redacted", json_true());
}

void dispatch_admitted(struct request *request)
{
    if (!read_fields(request))
        return;
    const char *own = request_own_project(request), *asked = field_text(request->fields, "project");
    if (own && asked && strcmp(own, asked) != 0) {
        request_refuse(request, REFUSAL_OTHER_PROJECT);
        return;
    }
    add_caller(request);
    if (request->principal || request->route->roles == ROLE_HOST)
        call_trust(request->call);
    request->route->handle(request);
}

static void admit(struct request *request)
{
    struct services *services = request->services;
    const struct route *route = request->route;
    if (request->principal && !authorize(request))
        return;
    if (route->roles & ROLE_CLIENT) {
        request->is_counted = true;
        if (++services->client_requests > CLIENT_REQUESTS_MAX) {
            request_refuse(request, REFUSAL_OVERLOADED);
            return;
        }
    }
    if (route->body && !is_for_hosts(route))
        turnstile_enter(services->turnstile, request);
    else
        dispatch_admitted(request);
}

static bool is_invited(const struct request *request)
{
    return request->route->takes_socket && request_has_allowed_origin(request);
}

/* A browser can give a WebSocket no header but its list of subprotocols. */
static const char *find_authorization(struct request *request)
{
    const char *header = call_header(request->call, "Authorization");
    if (header || !request->route->takes_socket)
        return header;
    g_autofree char *offer = websocket_offered(request->call, "bearer.");
    request->authorization = offer ? g_strconcat("Bearer ", strchr(offer, '.') + 1, NULL) : NULL;
    return request->authorization;
}

static void note_refused_host(const struct request *request, enum refusal refusal)
{
    if (refusal == REFUSAL_TOKEN_EXPIRED || refusal == REFUSAL_HOST_FORGOTTEN)
        refusal = REFUSAL_INVALID_TOKEN;
    if (is_for_hosts(request->route) &&
        (refusal == REFUSAL_NO_TOKEN || refusal == REFUSAL_INVALID_TOKEN))
        refused_hosts_note(request->services->refused_hosts,
                           field_text(request->fields, "agent_id"), refusal);
}

static void on_authenticated(void *caller, struct principal *principal, enum refusal refusal)
{
    struct request *request = caller;
    struct services *services = request->services;
    request->principal = principal;
    note_refused_host(request, refusal);

    /* Metrics matter most when the database is down, so there a token seen lately is enough. So is
     * none on loopback, before anything has been read that could be given away. */
    if (request->route->from_memory &&
        (principal || (services->config->loopback && !auth_is_known(services->auth))))
        refusal = REFUSAL_NONE;

    if (refusal || services->stopping)
        request_refuse(request, refusal ? refusal : REFUSAL_STOPPING);
    else if (principal || is_invited(request) || !call_refuse_forged(request->call))
        admit(request);
}

static void request_free(void *pointer)
{
    struct request *request = pointer;
    request_stop_counting(request);
    request_allow_stop(request);
    if (request->held_in)
        tally_give_back(request->held_in, request_own_project(request));
    g_clear_pointer(&request->principal, principal_unref);
    if (request->summary)
        summary_clear(request->summary);
    g_free(request->summary);
    g_free(request->authorization);
    json_decref(request->fields);
    json_decref(request->ignored);
    g_free(request);
}

/* False if it is too late for this one. Hosts are served to the end, since the calls that are under
 * way wait for them, and so are probes and scrapers. */
static bool begin_call(struct request *request)
{
    const struct route *route = request->route;
    struct departure *departure = &request->services->departure;
    if (is_for_hosts(route) || route->roles == ROLE_PUBLIC || route->from_memory)
        return true;
    /* A balancer of connections can send the client elsewhere only once it dials again. */
    if (departure->stage != DEPARTURE_NOT_BEGUN)
        call_close_after(request->call);
    if (departure->stage >= DEPARTURE_REFUSING)
        return false;
    departure->calls++;
    departure->called_at_ms = monotonic_ms();
    request->delays_stop = true;
    return true;
}

void dispatch(struct call *call, void *context)
{
    struct services *services = context;
    const struct route *route = find_route(call_method(call), call_path(call));
    bool is_open = services->config->loopback && auth_is_known(services->auth) &&
                   !auth_is_required(services->auth);
    if ((!route || route->roles == ROLE_PUBLIC) && is_open && call_refuse_forged(call))
        return;
    if (!route) {
        refuse_unrouted(call);
        return;
    }

    struct request *request = g_new(struct request, 1);
    *request = (struct request){ services, call, route, .fields = json_object() };
    call_set_data(call, request, request_free);
    path_matches(route->path, call_path(call), request->fields);
    if (route->between_renewals)
        call_keep_urgency(call);

    if (services->stopping || !begin_call(request))
        request_refuse(request, REFUSAL_STOPPING);
    else if (route->roles == ROLE_PUBLIC)
        route->handle(request);
    else if (!route->from_memory && store_trouble(services->store) == REFUSAL_TOO_OLD)
        request_refuse(request, REFUSAL_TOO_OLD);
    else
        auth_check(services->auth, find_authorization(request), on_authenticated, request);
}
