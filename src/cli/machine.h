/* What the command line needs to know about the machine that it runs on. `dev`, `doctor`, `psql`
 * and `token` must agree on where the other programs are, where a development fleet keeps its
 * data, and whether bubblewrap works, so those answers are given here. */
#pragma once

/* The path of a file in this program's own directory. The caller frees it, as all that follow. */
char *beside_program(const char *name);

/* Where `tenure dev` keeps its data when no directory is named. */
char *dev_default_dir(void);

/* The --data-dir that `tenure dev` gives its controller, inside its own directory. */
char *dev_database_dir(const char *dev_dir);

/* NULL if bubblewrap can make a sandbox here; otherwise why not. */
char *bubblewrap_problem(void);

/* The same, under the AppArmor profile that the installed agent runs under once it is loaded. */
char *bubblewrap_problem_under_profile(void);
