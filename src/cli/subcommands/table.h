/* The functions and flags that the table in commands.c names, by the file that defines them. */
#pragma once

#include "cli/invocation.h"

/* Ends with a NULL name. */
extern const struct command commands[];

/* NULL if there is none. command_require quits instead, with a suggestion. */
const struct command *command_find(const char *name);
const struct command *command_require(const char *name);

/* What the rows name, by the file that defines it. */

typedef int command_fn(struct invocation *invocation);

/* run.c */
command_fn cmd_run, cmd_exec;
extern const struct flag run_flags[], exec_flags[];

/* sandboxes.c */
command_fn cmd_create, cmd_ls, cmd_logs, cmd_rm, cmd_pause, cmd_resume;
extern const struct flag demand_flags[], create_flags[], ls_flags[];

/* status.c */
command_fn cmd_status, cmd_brake, cmd_audit;

/* hosts.c */
command_fn cmd_hosts, cmd_host;
extern const struct flag hosts_flags[];

/* advise.c */
command_fn cmd_advise;

/* why.c */
command_fn cmd_why;
extern const struct flag why_flags[];

/* events.c */
command_fn cmd_events;
extern const struct flag events_flags[];

/* operate.c */
command_fn cmd_drain, cmd_undrain, cmd_fence, cmd_unfence, cmd_confirm_dead, cmd_forget;
extern const struct flag target_flags[], reason_flags[], drain_flags[], undrain_flags[];

/* orphans.c */
command_fn cmd_orphans, cmd_adopt;
extern const struct flag orphan_choice_flags[], orphans_flags[];

/* database.c */
command_fn cmd_psql;
extern const struct flag database_flags[];

/* token.c */
command_fn cmd_token;
extern const struct flag token_flags[];

/* dev.c */
command_fn cmd_dev;
extern const struct flag dev_flags[], dev_controller_flags[];

/* doctor.c */
command_fn cmd_doctor;
extern const struct flag doctor_flags[];

/* help.c, man.c and completion.c */
command_fn cmd_help, cmd_man, cmd_completion, cmd_complete;
extern const struct flag man_flags[];
