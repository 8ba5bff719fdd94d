#include "cli/machine.h"

#include <glib.h>

char *beside_program(const char *name)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *directory = g_path_get_dirname(program ? program : "");
    return g_build_filename(directory, name, NULL);
}

char *dev_default_dir(void)
{
    return g_build_filename(g_get_user_state_dir(), "tenure-dev", NULL);
}

char *dev_database_dir(const char *dev_dir)
{
    return g_build_filename(dev_dir, "db", NULL);
}

#define TRIAL_SANDBOX "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/true"

static char *trial_problem(const char *command_line)
{
    g_autofree char *complaint = NULL;
    g_autoptr(GError) error = NULL;
    int status;
    if (!g_spawn_command_line_sync(command_line, NULL, &complaint, &status, &error))
        return g_strdup(error->message);
    return status == 0 ? NULL : g_strdup(*g_strstrip(complaint) ? complaint : "bwrap failed");
}

char *bubblewrap_problem(void)
{
    return trial_problem(TRIAL_SANDBOX);
}

char *bubblewrap_problem_under_profile(void)
{
    return trial_problem("aa-exec -p tenure-agent -- " TRIAL_SANDBOX);
}
