#include "cli/dev/walkthrough.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "cli/machine.h"

/* The demo hosts run nothing. They list no template and are smaller than a default request, so
 * they never attract work that was meant for the real agents. Comments hold no quotes, since an
 * interactive zsh does not know them as comments. */
#define OFFER "'{\"region\":\"demo\",\"cpu_total\":8,\"memory_mb_total\":256}'"
#define REQUEST "'{\"region\":\"demo\",\"cpu\":0.1,\"memory_mb\":4}'"

static const char script[] =
    "# Run a program in a fresh sandbox.\n"
    "TENURE_URL={url} {tenure} run -- uname -a\n"
    "\n"
    "# Or be two hosts yourself. A heartbeat registers each, and then it takes its lease.\n"
    "{curl}/v1/agents/demo-a/heartbeat -d " OFFER "\n"
    "{curl}/v1/agents/demo-b/heartbeat -d " OFFER "\n"
    "{curl}/v1/agents/demo-a/lease -d '{}'\n"
    "{curl}/v1/agents/demo-b/lease -d '{}'\n"
    "\n"
    "# Place a sandbox on one of them, while those heartbeats are fresh.\n"
    "{curl}/v1/schedule -d " REQUEST "\n"
    "\n"
    "# Drain one host, and let the other go stale.\n"
    "{curl}/v1/agents/demo-a/drain -d '{\"reason\":\"kernel upgrade\"}'\n"
    "sleep {seconds}\n"
    "\n"
    "# The same request is now refused, with the reasons.\n"
    "{curl}/v1/schedule -d " REQUEST "\n"
    "\n"
    "# The database tells the same story.\n"
    "psql {conninfo} -P pager=off -c 'SELECT id, region, draining, now() - heartbeat_at AS silence,"
    " expires_at - now() AS lease_left FROM agents JOIN agent_leases ON agent_id = id"
    " ORDER BY silence DESC'\n"
    "\n"
    "# Lift the drain, and you can start again from the top.\n"
    "{curl}/v1/agents/demo-a/undrain -d '{}'\n";

static char *quoted_if_needed(const char *word)
{
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/.:_-";
    return word[strspn(word, plain)] ? g_shell_quote(word) : g_strdup(word);
}

char *walkthrough(const char *url, const char *conninfo, int64_t stale_after_ms)
{
    bool proxied = getenv("http_proxy") || getenv("all_proxy") || getenv("ALL_PROXY");
    g_autofree char *program = beside_program("tenure");
    g_autofree char *tenure = quoted_if_needed(program);
    g_autofree char *address = quoted_if_needed(url);
    g_autofree char *database = quoted_if_needed(conninfo);
    g_autofree char *seconds = g_strdup_printf("%lld", (long long)stale_after_ms / 1000 + 1);
    g_autofree char *curl =
        g_strconcat("curl -sS ", proxied ? "--noproxy '*' " : "", address, NULL);

    GString *text = g_string_new(script);
    g_string_replace(text, "{seconds}", seconds, 0);
    g_string_replace(text, "{curl}", curl, 0);
    g_string_replace(text, "{url}", address, 0);
    g_string_replace(text, "{conninfo}", database, 0);
    g_string_replace(text, "{tenure}", tenure, 0);
    return g_string_free(text, FALSE);
}
