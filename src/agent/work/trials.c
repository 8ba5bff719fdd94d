#include "agent/work/trials.h"

#include "agent/copies/shims.h"
#include "base/clock.h"
#include "base/log.h"

#include <unistd.h>

#define DRIVER ""
#define TRIAL_ID "tenure-trial"
#define MARK "tenure-trial-ran"

enum {
    DRIVER_EVERY_MS = 30000,
    DRIVER_TRIAL_MB = 512,
    RETRY_MIN_MS = 500,
    RETRY_MAX_MS = 10000,
    TRIAL_LIMIT_MS = 20000,
    LOG_SEARCHED_BYTES = 64 * 1024,
};

/* The driver, a template with hooks, or one that needs surroundings. */
struct subject {
    char *name;
    char *fault;
    int64_t failing_since_ms, due_ms;
    struct copy *trial; /* under way, or on its way out */
    int64_t began_ms;
    bool judged, has_hooks;
};

static bool is_driver(const struct subject *subject)
{
    return !*subject->name;
}

static void free_subject(void *data)
{
    struct subject *subject = data;
    g_free(subject->name);
    g_free(subject->fault);
    g_free(subject);
}

static struct subject *get_subject(struct trials *trials, const char *name)
{
    struct subject *subject = g_hash_table_lookup(trials->subjects, name);
    if (!subject) {
        subject = g_new0(struct subject, 1);
        subject->name = g_strdup(name);
        g_hash_table_insert(trials->subjects, subject->name, subject);
    }
    return subject;
}

/* Trying */

/* A hook that fails after it has run the main process would run a job once on every host. So the
 * trial's main process leaves a mark, both in its log and on the host. */
static char *marking_line(const struct copy *trial)
{
    g_autofree char *path = g_build_filename(trial->directory, MARK, NULL);
    g_autofree char *quoted = g_shell_quote(path);
    return g_strdup_printf("printf '%%s-ran\\n' " TRIAL_ID "; touch %s 2>/dev/null; sleep 5",
                           quoted);
}

static bool left_a_mark(const struct copy *trial)
{
    g_autofree char *path = g_build_filename(trial->directory, MARK, NULL);
    g_autoptr(GString) log = shims_read_log(trial->directory, LOG_SEARCHED_BYTES, NULL);
    return access(path, F_OK) == 0 || memmem(log->str, log->len, MARK, strlen(MARK));
}

static void begin(struct trials *trials, struct subject *subject,
                  const struct sandbox_template *template)
{
    trials->last_token = MAX(trials->last_token + 1, boottime_ms());
    struct copy *trial = subject->trial = copies_get(&trials->own, TRIAL_ID, trials->last_token);
    subject->began_ms = monotonic_ms();
    subject->judged = false;
    subject->has_hooks = template->start != NULL;

    /* A root of its own may hold no shell, so that sandbox only idles. */
    g_autofree char *line = subject->has_hooks ? marking_line(trial) : g_strdup(":");
    json_t *command = template->rootfs ? json_array() : json_string(line);
    int64_t memory_mb = subject->has_hooks ? template->trial_mb : DRIVER_TRIAL_MB;
    trial->sandbox =
        json_pack("{ss sI si sI so ss}", "id", TRIAL_ID, "fencing_token",
                  (json_int_t)trial->fencing_token, "cpu", 1, "memory_mb", (json_int_t)memory_mb,
                  "command", command, "template", subject->name);
    copy_prepare(trial, template);
    /* With a TTL, in case this agent dies first. */
    if (trial->facts.phase == COPY_PREPARED)
        copy_start(trial, template,
                   (struct shim_limits){ SHIM_NEVER, INT64_C(2) * TRIAL_LIMIT_MS });
}

/* NULL unless the trial shows that the subject cannot start. A hook may just be slow. */
static char *find_fault(const struct subject *subject)
{
    const struct copy *trial = subject->trial;
    const struct driver *driver = trial->copies->driver;
    if (trial->facts.ran)
        return NULL;
    if (subject->has_hooks)
        return trial->blame != BLAME_NOT_HOST && !left_a_mark(trial) ? g_strdup(trial->detail)
                                                                     : NULL;
    if (access(driver->shim, F_OK) < 0)
        return g_strdup_printf("%.800s has gone: if that was an upgrade, restart the agent",
                               driver->shim);
    return g_strdup(trial->detail ? trial->detail : "an empty sandbox takes too long to start");
}

/* Takes the fault, and says whether that is news. */
static bool conclude(struct trials *trials, struct subject *subject, char *fault)
{
    int64_t now_ms = monotonic_ms();
    bool is_news = !fault != !subject->fault;
    const char *name = is_driver(subject) ? NULL : subject->name;
    if (is_news && fault)
        log_error("cannot start sandboxes", "template", name, "reason", fault);
    if (is_news && !fault)
        log_info("can start sandboxes again", "template", name);
    /* The first wording is kept, since each trial's names another directory. */
    if (is_news) {
        g_free(subject->fault);
        subject->fault = g_steal_pointer(&fault);
        subject->failing_since_ms = now_ms;
    }
    g_free(fault);

    subject->judged = true;
    if (subject->fault)
        subject->due_ms =
            now_ms + CLAMP((now_ms - subject->failing_since_ms) / 4, RETRY_MIN_MS, RETRY_MAX_MS);
    else
        subject->due_ms = is_driver(subject) ? now_ms + DRIVER_EVERY_MS : INT64_MAX;

    g_autoptr(GList) all = g_hash_table_get_values(trials->sandboxes->by_name);
    for (GList *node = all; node; node = node->next) {
        struct copy *copy = node->data;
        if (copy->facts.awaits_trial && strcmp(copy->template_name, subject->name) == 0) {
            copy->facts.awaits_trial = false;
            copy->blame = subject->fault ? BLAME_HOST : BLAME_NOT_HOST;
        }
    }
    return is_news;
}

/* What the host is seen to lack needs no trial, and is said more plainly without one. */
static bool takes_trials(const struct trials *trials, const struct sandbox_template *template)
{
    if (!template ||
        !(template->start ? template->trial_mb : template_needs_surroundings(template)))
        return false;
    g_autofree char *lack = driver_find_lack(trials->own.driver, template);
    return !lack;
}

static bool advance(struct trials *trials, struct subject *subject, GHashTable *templates)
{
    bool is_news = false;
    struct copy *trial = subject->trial;
    bool is_late = trial && monotonic_ms() > subject->began_ms + TRIAL_LIMIT_MS;
    if (trial && !subject->judged &&
        (trial->facts.ran || trial->facts.phase == COPY_ENDED || is_late))
        is_news = conclude(trials, subject, find_fault(subject));
    if (trial && subject->judged && plan_is_live(trial->facts.phase)) {
        copy_stop(trial, STOP_AT_ONCE);
    } else if (trial && subject->judged) {
        copies_forget(trial);
        subject->trial = NULL;
    }
    if (monotonic_ms() < subject->due_ms || (subject->trial && !(subject->judged && is_late)))
        return is_news;

    g_autoptr(GPtrArray) no_variables = g_ptr_array_new();
    struct sandbox_template plain = { .env = no_variables };
    const struct sandbox_template *template =
        is_driver(subject) ? &plain : g_hash_table_lookup(templates, subject->name);
    if (subject->trial) /* the last one will not stop, and they must not pile up */
        return conclude(trials, subject, g_strdup(subject->fault)) || is_news;
    if (!is_driver(subject) && !takes_trials(trials, template))
        return conclude(trials, subject, NULL) || is_news;
    begin(trials, subject, template);
    return is_news;
}

static void take_failed_start(void *value, void *trials)
{
    struct copy *copy = value;
    if (copy->wants_trial && copy->facts.awaits_trial)
        get_subject(trials, copy->template_name)->due_ms = 0;
    else if (copy->wants_trial)
        get_subject(trials, DRIVER)->due_ms = 0;
    /* The fault may be in its root or its network. */
    struct subject *own =
        copy->wants_trial && !copy->has_hooks
            ? g_hash_table_lookup(((struct trials *)trials)->subjects, copy->template_name)
            : NULL;
    if (own)
        own->due_ms = 0;
    copy->wants_trial = false;
}

/* A subject is due when it is new. */
static void take_template(void *name, void *template, void *trials)
{
    if (template_needs_surroundings(template))
        get_subject(trials, name);
}

bool trials_review(struct trials *trials, GHashTable *templates)
{
    bool is_news = false;
    g_hash_table_foreach(templates, take_template, trials);
    g_queue_foreach(&trials->sandboxes->unsettled, take_failed_start, trials);
    g_autoptr(GList) all = g_hash_table_get_values(trials->subjects);
    for (GList *node = all; node; node = node->next)
        is_news |= advance(trials, node->data, templates);
    return is_news;
}

void trials_tidy(struct trials *trials)
{
    /* An upgrade that removes the shim is common enough, and cheap enough to see, not to wait. */
    struct subject *driver = get_subject(trials, DRIVER);
    if (!driver->fault && access(trials->own.driver->shim, X_OK) < 0)
        driver->due_ms = 0;

    copies_tidy(&trials->own, false);
    g_autoptr(GList) all = g_hash_table_get_values(trials->own.by_name);
    for (GList *node = all; node; node = node->next) {
        struct copy *trial = node->data;
        if (trial->fencing_token >= trials->first_token)
            continue;
        /* An earlier agent's. */
        if (plan_is_live(trial->facts.phase))
            copy_stop(trial, STOP_AT_ONCE);
        else
            copies_forget(trial);
    }
}

const char *trials_fault(const struct trials *trials, const char *template_name)
{
    const struct subject *subject =
        g_hash_table_lookup(trials->subjects, template_name ? template_name : DRIVER);
    return subject ? subject->fault : NULL;
}

void trials_open(struct trials *trials, struct copies *sandboxes)
{
    *trials = (struct trials){ sandboxes, *sandboxes };
    trials->own.directory = sandboxes->state->trials;
    trials->subjects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_subject);
    copies_open(&trials->own);

    g_autoptr(GList) left_over = g_hash_table_get_values(trials->own.by_name);
    for (GList *node = left_over; node; node = node->next)
        trials->last_token = MAX(trials->last_token, ((struct copy *)node->data)->fencing_token);
    trials->first_token = trials->last_token + 1;
    get_subject(trials, DRIVER);
    event_active(sandboxes->changed, 0, 0);
}

void trials_close(struct trials *trials)
{
    g_hash_table_unref(trials->subjects);
    copies_close(&trials->own);
}
