/* The table of subcommands, and the functions and flags that its rows name. Each file of
 * subcommands includes this for its own declarations. To add one: write its function, declare it
 * here, and give it a row in table.c and in the table of docs/cli.md. */
#pragma once

#include "cli/invocation.h"

/* Ends with a NULL name. */
extern const struct subcommand subcommands[];

/* NULL if there is none. subcommand_require quits instead, with a suggestion. */
const struct subcommand *subcommand_find(const char *name);
const struct subcommand *subcommand_require(const char *name);

/* What the rows name, by the file that defines it. */

typedef int subcommand_fn(struct invocation *invocation);

/* run.c */
subcommand_fn run_main;
extern const struct flag run_flags[];

/* wait.c */
subcommand_fn wait_main;
extern const struct flag wait_flags[];

/* exec.c */
subcommand_fn exec_main;
extern const struct flag exec_flags[];

/* long_processes.c */
subcommand_fn ps_main, attach_main, kill_main;
extern const struct flag attach_flags[], kill_flags[];

/* logs.c */
subcommand_fn logs_main;
extern const struct flag logs_flags[];

/* cp.c */
subcommand_fn cp_main;
extern const struct flag cp_flags[];

/* forward.c */
subcommand_fn forward_main;
extern const struct flag forward_flags[];

/* top.c */
subcommand_fn top_main;

/* sandboxes.c */
subcommand_fn create_main, ls_main, rm_main, pause_main, resume_main;
subcommand_fn extend_main, confirm_stopped_main;
extern const struct flag demand_flags[], job_flags[], create_flags[], ls_flags[], rm_flags[],
    confirm_stopped_flags[];

/* project.c */
subcommand_fn project_main;
extern const struct flag project_flags[];

/* usage.c */
subcommand_fn usage_main;
extern const struct flag usage_flags[];

/* status.c */
subcommand_fn status_main, brake_main, audit_main;

/* timing.c */
subcommand_fn timing_main;
extern const struct flag timing_flags[];

/* hosts.c */
subcommand_fn hosts_main, host_main;
extern const struct flag hosts_flags[];

/* endpoints.c */
subcommand_fn endpoints_main;
extern const struct flag endpoints_flags[];

/* templates.c */
subcommand_fn templates_main;

/* template_import.c */
subcommand_fn template_main;
extern const struct flag template_flags[];

/* advise.c */
subcommand_fn advise_main;

/* why.c */
subcommand_fn why_main;
extern const struct flag why_flags[];

/* events.c */
subcommand_fn events_main;
extern const struct flag events_flags[];

/* host_actions.c */
subcommand_fn drain_main, undrain_main, fence_main, unfence_main, confirm_dead_main,
    fence_target_main, forget_main;
extern const struct flag target_flags[], reason_flags[], drain_flags[], undrain_flags[],
    fence_target_flags[];

/* refused.c */
subcommand_fn refused_main;

/* orphans.c */
subcommand_fn orphans_main, adopt_main;
extern const struct flag orphan_choice_flags[], orphans_flags[], adopt_flags[];

/* after_restore.c */
subcommand_fn after_restore_main;
extern const struct flag after_restore_flags[];

/* database.c */
subcommand_fn psql_main;
extern const struct flag database_flags[];

/* maintenance.c */
subcommand_fn restore_main, upgrade_database_main;
extern const struct flag maintenance_flags[];

/* token.c */
subcommand_fn token_main;
extern const struct flag token_flags[];

/* dev/dev.c */
subcommand_fn dev_main;
extern const struct flag dev_flags[], dev_controller_flags[];

/* doctor.c */
subcommand_fn doctor_main;
extern const struct flag doctor_flags[];

/* help/help.c, help/man.c and help/completion.c */
subcommand_fn help_main, man_main, completion_main, complete_main;
extern const struct flag man_flags[];
