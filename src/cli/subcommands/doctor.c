/* tenure doctor: whether this machine can be a host. Each check is a row with a probe and the
 * fix to suggest if the probe finds something. All are run, so that one look shows every
 * problem, and none changes anything. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "cli/machine.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

/* The first with CLONE_INTO_CGROUP, by which the shim starts a sandbox inside its cgroup. */
#define OLDEST_LINUX "5.7"
#define APPARMOR_SYSCTL "apparmor_restrict_unprivileged_userns"

enum { DESCRIPTORS_WANTED = 4096, ASK_MS = 5000 };

const struct flag doctor_flags[] = {
    { "controller", FLAG_TEXT, "URL[,URL]", "As the agent is given it; stands in for --url",
      .variable = "TENURE_CONTROLLER" },
    { "state-dir", FLAG_TEXT, "DIR", "Check the agent's state directory too",
      .variable = "TENURE_STATE_DIR" },
    { NULL },
};

/* Each gives NULL if all is well, or else what it found, for the caller to free. */
typedef char *probe_fn(struct invocation *invocation);

static char *probe_kernel(struct invocation *invocation G_GNUC_UNUSED)
{
    struct utsname kernel;
    if (uname(&kernel) == 0 && strverscmp(kernel.release, OLDEST_LINUX) < 0)
        return g_strdup_printf("this is Linux %s", kernel.release);
    int fd = pidfd_open(getpid(), 0);
    if (fd < 0)
        return g_strdup_printf("pidfd_open: %s", strerror(errno));
    close(fd);
    return NULL;
}

/* Whether bubblewrap is installed, but gets namespaces only under a profile, as on Ubuntu 24.04. */
static bool apparmor_restricts_bubblewrap(void)
{
    g_autofree char *bwrap = g_find_program_in_path("bwrap");
    g_autofree char *setting = NULL;
    return bwrap &&
           g_file_get_contents("/proc/sys/kernel/" APPARMOR_SYSCTL, &setting, NULL, NULL) &&
           *setting == '1';
}

/* Under that restriction the next probe speaks instead, since this one's fix would not lift it. */
static char *probe_bubblewrap(struct invocation *invocation G_GNUC_UNUSED)
{
    return apparmor_restricts_bubblewrap() ? NULL : bubblewrap_problem();
}

/* The agent's profile does not cover this program, so a failure here is tried again under it. */
static char *probe_apparmor(struct invocation *invocation G_GNUC_UNUSED)
{
    g_autofree char *problem = apparmor_restricts_bubblewrap() ? bubblewrap_problem() : NULL;
    g_autofree char *remaining = problem ? bubblewrap_problem_under_profile() : NULL;
    return remaining ? g_strdup_printf("AppArmor restricts user namespaces: %s; with the agent's "
                                       "profile: %s",
                                       problem, remaining)
                     : NULL;
}

static char *probe_cgroups(struct invocation *invocation G_GNUC_UNUSED)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/sys/fs/cgroup/cgroup.controllers", &text, NULL, NULL))
        return g_strdup("/sys/fs/cgroup is not cgroup v2, so CPU and memory are not enforced");
    g_auto(GStrv) names = g_strsplit_set(text, " \n", -1);
    if (g_strv_contains((const char **)names, "cpu") &&
        g_strv_contains((const char **)names, "memory"))
        return NULL;
    return g_strdup("cgroup v2 lacks the cpu or memory controller, so those are not enforced");
}

static char *probe_systemd(struct invocation *invocation G_GNUC_UNUSED)
{
    return access("/run/systemd/system", F_OK) == 0 ? NULL : g_strdup("systemd is not running");
}

static char *probe_descriptors(struct invocation *invocation G_GNUC_UNUSED)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max >= DESCRIPTORS_WANTED)
        return NULL;
    return g_strdup_printf("at most %ju files can be open", (uintmax_t)limit.rlim_max);
}

static char *probe_state_dir(struct invocation *invocation)
{
    g_autofree char *path = g_canonicalize_filename(flag_text(invocation, "state-dir"), NULL);
    /* The agent makes it, so the nearest directory that exists has to allow that. */
    while (access(path, F_OK) != 0 && errno == ENOENT) {
        g_autofree char *longer = path;
        path = g_path_get_dirname(longer);
    }
    if (g_file_test(path, G_FILE_TEST_IS_DIR) && access(path, W_OK | X_OK) == 0)
        return NULL;
    return g_strdup_printf("%s is not a directory that this user can write", path);
}

static char *probe_token_file(struct invocation *invocation)
{
    struct stat file;
    const char *path = flag_text(invocation, "token-file");
    if (stat(path, &file) == 0 && (file.st_mode & S_IROTH))
        return g_strdup_printf("every user can read %s", path);
    return NULL;
}

/* Each URL by itself, since a client would pass over one that is down. */
static char *probe_controllers(struct invocation *invocation)
{
    const char *given = flag_text(invocation, "url");
    g_auto(GStrv) urls = g_strsplit(given ? given : DEFAULT_URL, ",", -1);
    for (char **url = urls; *url; url++) {
        struct tenure_endpoint endpoint = { *url, NULL, flag_text(invocation, "ca-file") };
        struct tenure_request request = { .path = "/readyz", .timeout_ms = ASK_MS, .raw = true };
        char error[TENURE_ERROR_SIZE];
        struct tenure_client *client = tenure_client_new(&endpoint, error);
        if (!client)
            return g_strdup(error);
        g_auto(Reply) reply = { 0 };
        bool ready = tenure_client_call(client, &request, &reply);
        tenure_client_free(client);
        if (!ready)
            return reply.status ? g_strconcat(*url, ": ", reply.error, NULL)
                                : g_strdup(reply.error);
    }
    return NULL;
}

/* A host's token may not read this, but is then refused for its role, not as unknown. */
static char *probe_token(struct invocation *invocation)
{
    struct tenure_request request = { .path = "/v1/brake", .timeout_ms = ASK_MS };
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation), &request, &reply) || reply.status == 403)
        return NULL;
    return g_strdup(reply.status == 401 ? reply.error : "no controller could judge the token");
}

static const struct check {
    const char *name;
    probe_fn *probe;
    const char *result; /* if the probe finds something; only "FAIL" makes the exit status 1 */
    const char *fix;
    const char *needs; /* the flag without which there is nothing to check */
} checks[] = {
    { "kernel", probe_kernel, "FAIL",
      "run Linux " OLDEST_LINUX " or later, with pidfd_open allowed" },
    { "bubblewrap", probe_bubblewrap, "FAIL",
      "apt-get install bubblewrap, and allow namespaces: sysctl user.max_user_namespaces=15000 "
      "kernel.unprivileged_userns_clone=1; or give up isolation with --driver process" },
    { "apparmor", probe_apparmor, "FAIL",
      "cp /usr/share/tenure/apparmor/tenure-agent /etc/apparmor.d/ (it is under PREFIX after make "
      "install), apparmor_parser -r /etc/apparmor.d/tenure-agent, and restart the agent; or lift "
      "the restriction for every program: sysctl kernel." APPARMOR_SYSCTL "=0" },
    { "cgroups", probe_cgroups, "warn", "boot with systemd.unified_cgroup_hierarchy=1" },
    { "systemd", probe_systemd, "warn",
      "run the agent under a supervisor that restarts it and signals only the agent itself" },
    { "descriptors", probe_descriptors, "warn", "raise LimitNOFILE, or ulimit -Hn, to 65536" },
    { "state-dir", probe_state_dir, "FAIL", "make it a directory owned by the agent's user",
      "state-dir" },
    { "token-file", probe_token_file, "warn", "chmod 600 the token file", "token-file" },
    { "controller", probe_controllers, "FAIL",
      "start tenured and its database, or correct --url; for a private CA, give --ca-file" },
    { "token", probe_token, "FAIL",
      "once a controller is ready, give --token-file a token from `tenure token create`" },
};

static json_t *run_check(struct invocation *invocation, const struct check *check)
{
    g_autofree char *found = check->probe(invocation);
    if (!found)
        return json_pack("{ss ss}", "check", check->name, "result", "ok");
    g_autofree char *problem = g_utf8_make_valid(found, -1);
    return json_pack("{ss ss ss ss}", "check", check->name, "result", check->result, "problem",
                     problem, "fix", check->fix);
}

static void print_findings(const json_t *findings)
{
    static const struct column columns[] = {
        { "CHECK", "check" },
        { "RESULT", "result", .alarming = "FAIL" },
        { "PROBLEM", "problem" },
        { NULL },
    };
    print_table(stdout, columns, findings);
    size_t index, fixes = 0;
    json_t *finding;
    json_array_foreach (findings, index, finding) {
        if (!*text_or_empty(finding, "fix"))
            continue;
        if (fixes++ == 0)
            say_blank();
        say("Fix %s: %s", text_or_empty(finding, "check"), text_or_empty(finding, "fix"));
    }
}

int doctor_main(struct invocation *invocation)
{
    if (flag_given(invocation, "controller"))
        json_object_set(invocation->flags, "url", json_object_get(invocation->flags, "controller"));
    json_auto_t *findings = json_array();
    bool failed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        if (checks[i].needs && !flag_given(invocation, checks[i].needs))
            continue;
        json_t *finding = run_check(invocation, &checks[i]);
        failed = failed || g_str_equal(text_or_empty(finding, "result"), "FAIL");
        json_array_append_new(findings, finding);
    }
    if (invocation->json)
        print_json(findings);
    else
        print_findings(findings);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
