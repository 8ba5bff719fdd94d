#include "controller/config.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "controller/power/fence_options.h"
#include "http/address.h"
#include "http/server.h"

#define AT(field) offsetof(struct config, field)
#define HOUR_MS 3600e3
#define YEAR_MS (365 * 24 * HOUR_MS)

static const char *const strategies[] = { "spread", "pack", NULL };

static const struct setting settings[] = {
    { "listen", SETTING_TEXT, AT(listen), "HOST:PORT", "127.0.0.1:7420",
      "Where to serve HTTP; port 0 takes any free one" },
    { "advertise-url", SETTING_TEXT, AT(advertise_url), "URL", NULL,
      "Where hosts reach this very controller, for streams; needed only behind a balancer" },
    { "database", SETTING_TEXT, AT(database), "CONNINFO", NULL,
      "Your own PostgreSQL, as a connection string or URI; it may list several hosts" },
    { "data-dir", SETTING_TEXT, AT(data_dir), "DIR", NULL,
      "Run a private PostgreSQL in this directory; without --database, one in the user's state "
      "directory" },
    { "renew-interval", SETTING_DURATION, AT(timing.renew_interval_ms), "DURATION", "10s",
      "How often hosts renew and heartbeat", 50, HOUR_MS },
    { "lease-ttl", SETTING_DURATION, AT(timing.lease_ttl_ms), "DURATION", NULL,
      "How long a renewal lasts; six intervals unless set, and at least three", 1, 24 * HOUR_MS },
    { "stale-after", SETTING_DURATION, AT(timing.stale_after_ms), "DURATION", NULL,
      "The heartbeat age at which a host gets no new work; three intervals unless set", 1,
      24 * HOUR_MS },
    { "reclaim-grace", SETTING_DURATION, AT(timing.reclaim_grace_ms), "DURATION", "5m",
      "The wait after a lease's horizon, for sandboxes that set none", 0, YEAR_MS },
    { "reclaim-rate", SETTING_NUMBER, AT(reclaim_rate), "HOSTS", "1",
      "How many silent hosts may be reclaimed each second", 0.001, 100000 },
    { "brake-max", SETTING_DURATION, AT(timing.brake_max_ms), "DURATION", "1h",
      "How long the brake holds while some host still renews", 1, YEAR_MS },
    { "fence-command", SETTING_TEXT, AT(fence_command), "PROGRAM", NULL,
      "A fence agent, with which to switch off a lost host that has confirmed sandboxes" },
    { "fence-options", SETTING_TEXT, AT(fence_options_path), "FILE", NULL,
      "That agent's options and credentials" },
    { "fence-timeout", SETTING_DURATION, AT(fence_timeout_ms), "DURATION", "1m",
      "How long an attempt to switch a host off may take, and the pause after a failure", 100,
      HOUR_MS },
    { "claim-timeout", SETTING_DURATION, AT(timing.claim_timeout_ms), "DURATION", "2s",
      "How long a host has to claim an awaited sandbox before it moves", 1, HOUR_MS },
    { "create-timeout", SETTING_DURATION, AT(create_timeout_ms), "DURATION", "25s",
      "How long a create or a command waits to be claimed", 1, HOUR_MS },
    { "shutdown-grace", SETTING_DURATION, AT(shutdown_grace_ms), "DURATION", "30s",
      "How long calls have to finish after SIGTERM; a second signal ends the wait", 0,
      24 * HOUR_MS },
    { "placement", SETTING_CHOICE, AT(placement), "STRATEGY", "spread",
      "Whether to prefer the emptiest host or the fullest", .choices = strategies },
    { "retention", SETTING_DURATION, AT(retention_ms), "DURATION", "7d",
      "How long events and ended sandboxes are kept", 1, 100 * YEAR_MS },
    { "tls-cert", SETTING_TEXT, AT(tls_cert), "FILE", NULL,
      "Serve HTTPS with this PEM certificate chain; SIGHUP reads it again" },
    { "tls-key", SETTING_TEXT, AT(tls_key), "FILE", NULL, "The certificate's private key" },
    { "tls-proxy", SETTING_SWITCH, AT(tls_proxy), NULL, NULL,
      "A proxy in front provides TLS, so plain HTTP may be served beyond loopback" },
    { "allow-origin", SETTING_LIST, AT(allowed_origins), "ORIGIN", NULL,
      "A site, such as https://app.example.com, whose pages may open WebSockets; repeats" },
    { "max-streams", SETTING_INTEGER, AT(max_streams), "COUNT", "2048",
      "How many execs, transfers, logs and ports may be open at once", 1, 50000 },
    { "max-project-streams", SETTING_INTEGER, AT(max_project_streams), "COUNT", "512",
      "How many of those one project may have", 1, 50000 },
    { "check", SETTING_SWITCH, AT(check), NULL, NULL,
      "Test the settings, the certificate and the database, rehearse any upgrade of the schema, "
      "change nothing, and exit" },
    { "log-level", SETTING_CHOICE, AT(log_level), "LEVEL", "info", "The least that is logged",
      .choices = log_level_names },
    { 0 },
};

static const struct program program = {
    "tenured", "The Tenure controller: heartbeats, leases and placement, kept in PostgreSQL.",
    settings
};

/* NULL unless it is an http or https URL with nothing but a scheme, a host, a port and a path. */
static GUri *parse_url(const char *text)
{
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL);
    bool valid =
        url && g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(url)) &&
        g_uri_get_host(url) && *g_uri_get_host(url) && !strpbrk(text, "?#@ ");
    return valid ? g_steal_pointer(&url) : NULL;
}

static void drop_final_slash(char *url)
{
    if (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
}

static char *check_advertised(char *text)
{
    struct address address = { .port = ADDRESS_NO_PORT };
    g_autoptr(GUri) url = parse_url(text);
    if (!url)
        return g_strdup_printf("--advertise-url %s is not like https://HOST:PORT", text);
    g_strlcpy(address.host, g_uri_get_host(url), sizeof address.host);
    if (g_str_equal(g_uri_get_scheme(url), "http") && !address_is_loopback(&address))
        return g_strdup_printf("--advertise-url %s would never be used: agents dial it only if it "
                               "is https, or on loopback",
                               text);
    drop_final_slash(text);
    return NULL;
}

/* Rewrites it as a browser would send it. */
static char *check_origin(char **text)
{
    drop_final_slash(*text);
    g_autoptr(GUri) url = parse_url(*text);
    if (!url || *g_uri_get_path(url))
        return g_strdup_printf("--allow-origin %s is not like https://HOST or http://HOST:PORT",
                               *text);
    int usual_port = g_str_equal(g_uri_get_scheme(url), "http") ? 80 : 443;
    g_autofree char *host = g_ascii_strdown(g_uri_get_host(url), -1);
    g_free(*text);
    *text =
        g_uri_join(G_URI_FLAGS_ENCODED, g_uri_get_scheme(url), NULL, host,
                   g_uri_get_port(url) == usual_port ? -1 : g_uri_get_port(url), "", NULL, NULL);
    return NULL;
}

static char *check_urls(struct config *config)
{
    char *problem = config->advertise_url ? check_advertised(config->advertise_url) : NULL;
    for (char **origin = config->allowed_origins; !problem && origin && *origin; origin++)
        problem = check_origin(origin);
    return problem;
}

static char *load_fence_options(struct config *config)
{
    char *problem = NULL;
    if (config->fence_command)
        config->fence_options =
            fence_options_load(config->fence_command, config->fence_options_path, &problem);
    else if (config->fence_options_path)
        problem = g_strdup("--fence-options needs --fence-command");
    return problem;
}

static char *find_conflict(struct config *config)
{
    if (config->database && config->data_dir)
        return g_strdup("--database and --data-dir both name a database; give one of them");
    if (!config->tls_cert != !config->tls_key)
        return g_strdup("--tls-cert and --tls-key go together");
    if (!http_listen_valid(config->listen, &config->loopback))
        return g_strdup_printf("--listen %s is not HOST:PORT, such as 127.0.0.1:7420",
                               config->listen);
    if (!config->loopback && !config->tls_cert && !config->tls_proxy)
        return g_strdup_printf("--listen %s is beyond loopback, which needs a token (see `tenure "
                               "token create`) and TLS: give --tls-cert and --tls-key, or "
                               "--tls-proxy if a proxy in front provides it",
                               config->listen);
    char *problem = check_urls(config);
    problem = problem ? problem : load_fence_options(config);
    return problem ? problem : timing_complete(&config->timing);
}

void config_load(struct config *config, int argc, char **argv)
{
    settings_load(&program, argc, argv, config);
    char *conflict = find_conflict(config);
    if (conflict) {
        fprintf(stderr, "tenured: %s\n", conflict);
        g_free(conflict);
        config_free(config);
        exit(EXIT_MISUSE);
    }
    log_set_level(config->log_level);
}

void config_free(struct config *config)
{
    g_clear_pointer(&config->fence_options, fence_options_free);
    settings_free(&program, config);
}
