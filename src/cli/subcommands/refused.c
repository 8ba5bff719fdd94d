/* tenure refused: the hosts whose requests get 401. */
#include <stdlib.h>

#include "base/api_limits.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

static const struct column refused_columns[] = {
    { "HOST", "agent_id" },
    { "REASON", "reason" },
    { "KNOWN", "known" },
    { "FIRST", "first_seen_at", cell_ago },
    { "LAST", "last_seen_at", cell_ago },
    { NULL },
};

int refused_main(struct invocation *invocation)
{
    json_auto_t *hosts = remote_list(invocation, "/v1/refused-hosts", NULL);
    if (json_array_size(hosts) >= REFUSED_HOSTS_MAX)
        complain("warning: the list is full, so a host that is not on it may be refused too; "
                 "its agent's log would say so");
    if (invocation->json) {
        print_json(hosts);
        return EXIT_SUCCESS;
    }
    print_table(stdout, refused_columns, hosts);
    if (json_array_size(hosts) > 0) {
        say_blank();
        say("Anyone can claim an id. To readmit a machine of yours, put the output of");
        say("`tenure token create --role host --agent HOST` in its agent's --token-file.");
    }
    return EXIT_SUCCESS;
}
