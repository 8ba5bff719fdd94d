/* Every subcommand, in the order of the help. Rows of one group must stand together. */
#include "cli/subcommands/table.h"

#include <string.h>

#include "base/suggest.h"
#include "cli/output.h"
#include "cli/streams/attachment.h"

#define SANDBOXES "Run sandboxes"
#define INSIDE "Work inside a sandbox"
#define INSPECT "Inspect the fleet"
#define SHARE "Share the fleet"
#define OPERATE "Operate hosts"
#define SET_UP "Set up"

// clang-format off
const struct subcommand subcommands[] = {
    { "run", SANDBOXES, "[--] ARGV...", 1, ANY_NUMBER, run_main,
      "Run a program in a fresh sandbox, and exit with its status",
      { demand_flags, job_flags, run_flags },
      .note = "The program is an exec in an idle sandbox, which is then deleted. Its output and exit\n"
              "code come only here: wait, logs and ls will not have them. For a job whose record\n"
              "matters, use `tenure create ... -- CMD`, with `tenure logs -f` and `tenure wait`." },
    { "create", SANDBOXES, "[[--] ARGV...]", 0, ANY_NUMBER, create_main,
      "Start a sandbox, and print its id", { demand_flags, job_flags, create_flags } },
    { "wait", SANDBOXES, "SANDBOX", 1, 1, wait_main,
      "Wait for a sandbox to end, and exit with its status", { wait_flags } },
    { "ls", SANDBOXES, "", 0, 0, ls_main,
      "List sandboxes", { ls_flags } },
    { "top", SANDBOXES, "[SANDBOX...]", 0, ANY_NUMBER, top_main,
      "Show the CPU, memory and disk that sandboxes are using" },
    { "extend", SANDBOXES, "SANDBOX DURATION", 2, 2, extend_main,
      "Make a sandbox end this long from now" },
    { "pause", SANDBOXES, "SANDBOX...", 1, ANY_NUMBER, pause_main,
      "Freeze sandboxes" },
    { "resume", SANDBOXES, "SANDBOX...", 1, ANY_NUMBER, resume_main,
      "Let paused sandboxes run again" },
    { "rm", SANDBOXES, "SANDBOX...", 1, ANY_NUMBER, rm_main,
      "Stop sandboxes", { rm_flags } },

    { "exec", INSIDE, "SANDBOX [--] ARGV...", 2, ANY_NUMBER, exec_main,
      "Run a program in a sandbox, and exit with its status", { exec_flags, detach_flags } },
    { "ps", INSIDE, "SANDBOX", 1, 1, ps_main,
      "List a sandbox's execs" },
    { "attach", INSIDE, "SANDBOX EXEC", 2, 2, attach_main,
      "Go back to an exec, and exit with its status", { attach_flags, detach_flags } },
    { "kill", INSIDE, "SANDBOX EXEC", 2, 2, kill_main,
      "Send an exec a signal", { kill_flags } },
    { "logs", INSIDE, "SANDBOX [EXEC]", 1, 2, logs_main,
      "Print the output of a sandbox's main process, or of an exec", { logs_flags } },
    { "cp", INSIDE, "[SANDBOX:]SOURCE [SANDBOX:]TARGET", 2, 2, cp_main,
      "Copy a file or a directory into or out of a sandbox", { cp_flags },
      .note = "A local path of - is standard input or output. A directory goes out as a tar archive." },
    { "forward", INSIDE, "SANDBOX [LOCAL:]PORT...", 2, ANY_NUMBER, forward_main,
      "Make a sandbox's ports reachable on this machine", { forward_flags } },

    { "status", INSPECT, "", 0, 0, status_main,
      "Sum up hosts, sandboxes, the brake and timing" },
    { "hosts", INSPECT, "", 0, 0, hosts_main,
      "List hosts, worst first", { hosts_flags } },
    { "host", INSPECT, "HOST", 1, 1, host_main,
      "Show one host, its holds and its sandboxes" },
    { "refused", INSPECT, "", 0, 0, refused_main,
      "List hosts that are refused for want of a valid token" },
    { "endpoints", INSPECT, "[GROUP]", 0, 1, endpoints_main,
      "List where sandboxes accept connections", { endpoints_flags } },
    { "templates", INSPECT, "", 0, 0, templates_main,
      "List templates, their default sizes, and how many hosts offer each" },
    { "why", INSPECT, "[HOST|SANDBOX]", 0, 1, why_main,
      "Give each host's verdict on a request, or a history with causes",
      { demand_flags, why_flags } },
    { "events", INSPECT, "", 0, 0, events_main,
      "List or follow what happened", { events_flags } },
    { "advise", INSPECT, "", 0, 0, advise_main,
      "Show the odds of other TTLs, from the fleet's real silences" },
    { "audit", INSPECT, "", 0, 0, audit_main,
      "Check the database and its history against the promises" },
    { "psql", INSPECT, "[-- ARGV...]", 0, ANY_NUMBER, psql_main,
      "Open psql on the controller's database", { database_flags } },

    { "project", SHARE, "[list|show|set|remove] [PROJECT]", 0, 2, project_main,
      "Show projects' use against their quotas, or set those", { project_flags },
      "list|show|set|remove" },
    { "usage", SHARE, "", 0, 0, usage_main,
      "Sum up what projects have reserved in a period", { usage_flags } },

    { "drain", OPERATE, "HOST...", 0, ANY_NUMBER, drain_main,
      "Give hosts no new work",
      { drain_flags, target_flags, consent_flags } },
    { "undrain", OPERATE, "HOST...", 0, ANY_NUMBER, undrain_main,
      "Lift one drain hold",
      { undrain_flags, target_flags, consent_flags } },
    { "fence", OPERATE, "HOST...", 0, ANY_NUMBER, fence_main,
      "End hosts' leases and bar new ones",
      { reason_flags, target_flags, consent_flags } },
    { "unfence", OPERATE, "HOST...", 0, ANY_NUMBER, unfence_main,
      "Let barred hosts take a lease again",
      { reason_flags, target_flags, consent_flags } },
    { "confirm-dead", OPERATE, "HOST...", 0, ANY_NUMBER, confirm_dead_main,
      "Reclaim the sandboxes of hosts known to be off",
      { reason_flags, target_flags, consent_flags } },
    { "fence-target", OPERATE, "HOST", 1, 1, fence_target_main,
      "Say which machine power fencing switches off for a host", { fence_target_flags } },
    { "confirm-stopped", OPERATE, "SANDBOX...", 1, ANY_NUMBER, confirm_stopped_main,
      "Count sandboxes as stopped when their host cannot say so",
      { confirm_stopped_flags, consent_flags } },
    { "forget", OPERATE, "HOST...", 0, ANY_NUMBER, forget_main,
      "Remove silent or dead hosts that own nothing", { target_flags, consent_flags } },
    { "brake", OPERATE, "[hold|release|auto]", 0, 1, brake_main,
      "Show or set the brake on reclaiming", .choices = "hold|release|auto" },
    { "timing", OPERATE, "", 0, 0, timing_main,
      "Show the fleet's timers, or change them while it runs", { timing_flags },
      .note = "Timers that are not named stay as they are. After the first change, the\n"
              "controllers' flags for them are ignored." },
    { "orphans", OPERATE, "[ORPHAN...]", 0, ANY_NUMBER, orphans_main,
      "List or stop copies that no sandbox accounts for",
      { orphan_choice_flags, orphans_flags, consent_flags } },
    { "adopt", OPERATE, "[ORPHAN...]", 0, ANY_NUMBER, adopt_main,
      "Make sandboxes of orphans, without touching them", { orphan_choice_flags, adopt_flags } },

    { "dev", SET_UP, "", 0, 0, dev_main,
      "Run a database, a controller and three agents on this machine",
      { dev_flags, dev_controller_flags } },
    { "token", SET_UP, "create|list|revoke [NAME]", 1, 2, token_main,
      "Make, list or revoke tokens", { token_flags, database_flags }, "create|list|revoke" },
    { "template", SET_UP, "import NAME SOURCE", 3, 3, template_main,
      "Make a template on this host from a container image", { template_flags }, "import" },
    { "restore", SET_UP, "DUMP", 1, 1, restore_main,
      "Replace the embedded database with a backup", { maintenance_flags } },
    { "after-restore", SET_UP, "", 0, 0, after_restore_main,
      "List what to check after a restore, or revoke the tokens that it brought back",
      { after_restore_flags, consent_flags, database_flags } },
    { "upgrade-database", SET_UP, "", 0, 0, upgrade_database_main,
      "Move the embedded database to a later PostgreSQL", { maintenance_flags } },
    { "doctor", SET_UP, "", 0, 0, doctor_main,
      "Check that this machine can be a host, and name each fix", { doctor_flags } },
    { "completion", SET_UP, "bash|zsh", 1, 1, completion_main,
      "Print a shell's completion script", .choices = "bash|zsh" },
    { "man", SET_UP, "[COMMAND]", 0, 1, man_main,
      "Print a manual page, in roff", { man_flags } },
    { "help", SET_UP, "[COMMAND]", 0, 1, help_main,
      "List the commands, or one command's flags" },

    { "__complete", NULL, "ARGV...", 1, ANY_NUMBER, complete_main,
      "Print what the last of these words could be" },
    { NULL },
};
// clang-format on

const struct subcommand *subcommand_find(const char *name)
{
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++)
        if (strcmp(subcommand->name, name) == 0)
            return subcommand;
    return NULL;
}

const struct subcommand *subcommand_require(const char *name)
{
    const struct subcommand *subcommand = subcommand_find(name);
    if (subcommand)
        return subcommand;
    const char *nearest = SUGGEST_ROW(name, subcommands);
    if (nearest)
        quit(EXIT_MISUSE, "unknown command \"%s\"; did you mean \"%s\"?", name, nearest);
    quit(EXIT_MISUSE, "unknown command \"%s\"; `tenure help` lists them", name);
}
