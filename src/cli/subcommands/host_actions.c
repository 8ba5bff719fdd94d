/* What an operator does to hosts: drain, undrain, fence, unfence, confirm-dead, fence-target
 * and forget. All have one shape: find the hosts by id or by label, ask first if the action can
 * cost sandboxes, and send one request for each. A struct host_action says how they differ. */
#include <stdlib.h>

#include "cli/remote.h"
#include "cli/subcommands/table.h"
#include "cli/views.h"

#define REASON_HELP "Why, for the history"

enum { PROGRESS_MS = 250 };

const struct flag target_flags[] = {
    { "selector", FLAG_LABELS, "K=V[,K=V]", "Every host with these labels, instead of ids",
      .alias = "-l" },
    { NULL },
};

const struct flag reason_flags[] = {
    { "reason", FLAG_TEXT, "TEXT", REASON_HELP, "reason" },
    { NULL },
};

const struct flag drain_flags[] = {
    { "hold", FLAG_TEXT, "NAME", "The hold's name; a host drains while any stands", "hold" },
    { "reason", FLAG_TEXT, "TEXT", REASON_HELP, "reason" },
    { "move", FLAG_SWITCH, NULL, "Move its replace sandboxes to other hosts", "move" },
    { "deadline", FLAG_DURATION, "DURATION", "Stop whatever is left after this long",
      "deadline_seconds" },
    { "register", FLAG_SWITCH, NULL, "Allow a host that has not made contact yet", "register" },
    { "wait", FLAG_SWITCH, NULL, "Show progress until no sandbox is left" },
    { "timeout", FLAG_DURATION, "DURATION", "With --wait, give up waiting after this long" },
    { NULL },
};

const struct flag undrain_flags[] = {
    { "hold", FLAG_TEXT, "NAME", "The hold to lift (default: default)", "hold" },
    { NULL },
};

const struct flag fence_target_flags[] = {
    { "ip", FLAG_TEXT, "ADDRESS", "Its management controller or power switch", "ip" },
    { "ipport", FLAG_NUMBER, "PORT", "The port there", "ipport" },
    { "plug", FLAG_TEXT, "NAME", "Its outlet, or its name in a cloud", "plug" },
    { "clear", FLAG_SWITCH, NULL, "Remove the target, so that it is never switched off" },
    { NULL },
};

struct host_action {
    const char *method, *suffix;
    const char *outcome; /* follows the host's id */
    const char *warning; /* if not NULL, the user is shown this and the hosts, and asked */
    const char *lifts;   /* the hold that it lifts, if any */
};

/* An array of hosts. Those named by id have only their id, unless they are wanted whole. */
static json_t *find_targets(struct invocation *invocation, bool whole)
{
    json_t *selector = json_object_get(invocation->flags, "selector");
    if (!selector == !operand(invocation, 0))
        quit(EXIT_MISUSE, "%s takes either host ids or --selector", invocation->subcommand->name);
    if (selector) {
        json_auto_t *filters = json_pack("{sO}", "labels", selector);
        json_t *hosts = remote_list(invocation, "/v1/agents", filters);
        if (json_array_size(hosts) == 0)
            quit(EXIT_FAILURE, "no host has those labels");
        return hosts;
    }

    json_t *hosts = json_array();
    for (char **id = operands_from(invocation, 0); *id; id++) {
        g_autofree char *path = host_path(*id, "");
        json_t *host = whole ? remote_find(invocation, path) : NULL;
        if (whole && !host && !flag_given(invocation, "register"))
            quit(EXIT_FAILURE, "there is no host %s, so nothing was changed", *id);
        json_array_append_new(hosts, host ? host : json_pack("{ss}", "id", *id));
    }
    return hosts;
}

static void ask_first(const json_t *hosts, const char *warning)
{
    double sandboxes = 0;
    for (size_t i = 0; i < json_array_size(hosts); i++)
        sandboxes += field_number(json_array_get(hosts, i), "sandboxes");
    print_table(stderr, host_columns, hosts);
    fprintf(stderr, "\n%s\n", warning);
    size_t count = json_array_size(hosts);
    g_autofree char *question =
        g_strdup_printf("This affects %zu host%s with %.0f sandbox%s. Go on?", count,
                        count == 1 ? "" : "s", sandboxes, sandboxes == 1 ? "" : "es");
    require_consent(question);
}

static void report(const json_t *host, const char *outcome)
{
    json_t *holds = json_object_get(host, "holds");
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(holds); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "; draining under: ",
                               text_or_empty(json_array_get(holds, i), "name"));
    say("%s %s%s", text_or_empty(host, "id"), outcome, names->str);
}

/* Lifting a hold that is not there succeeds, so a mistyped name shows only in the host as it was
 * before. False if that cannot be read. */
static bool lacks_hold(struct invocation *invocation, const json_t *target, const char *name)
{
    g_autofree char *path = host_path(text_or_empty(target, "id"), "");
    g_auto(Reply) reply = { 0 };
    const json_t *holds = json_object_get(target, "holds");
    if (!holds && tenure_client_call(remote_client(invocation),
                                     &(struct tenure_request){ .path = path }, &reply))
        holds = json_object_get(reply.json, "holds");
    for (size_t i = 0; i < json_array_size(holds); i++)
        if (g_str_equal(text_or_empty(json_array_get(holds, i), "name"), name))
            return false;
    return holds != NULL;
}

/* Gives the hosts for which it worked, as they now are. One failure does not stop the rest. */
static json_t *apply(struct invocation *invocation, const struct host_action *action, int *status)
{
    bool asking = action->warning && !flag_given(invocation, "yes");
    json_auto_t *targets = find_targets(invocation, asking);
    if (asking)
        ask_first(targets, action->warning);

    json_auto_t *body = g_str_equal(action->method, "DELETE") ? NULL : flag_fields(invocation);
    json_t *done = json_array();
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const char *id = text_or_empty(json_array_get(targets, i), "id");
        g_autofree char *path = host_path(id, action->suffix);
        g_autofree char *in_vain = NULL;
        if (action->lifts && !invocation->json &&
            lacks_hold(invocation, json_array_get(targets, i), action->lifts))
            in_vain = g_strdup_printf("has no hold \"%s\", so nothing was lifted", action->lifts);
        struct tenure_request request = { action->method, path, body };
        json_t *host = remote_try(invocation, id, &request);
        if (!host)
            continue;
        json_object_set_new(host, "id", json_string(id));
        json_array_append_new(done, host);
        if (!invocation->json)
            report(host, in_vain ? in_vain : action->outcome);
    }
    *status = json_array_size(done) == json_array_size(targets) ? EXIT_SUCCESS : EXIT_FAILURE;
    return done;
}

static int apply_and_print(struct invocation *invocation, struct host_action action)
{
    int status;
    json_auto_t *hosts = apply(invocation, &action, &status);
    if (invocation->json)
        print_json(hosts);
    return status;
}

/* Brings the host up to date, unless the controller cannot answer just now. */
static void refresh(struct invocation *invocation, json_t *host)
{
    g_autofree char *path = host_path(text_or_empty(host, "id"), "");
    struct tenure_request request = { .path = path };
    g_auto(Reply) reply = { 0 };
    if (tenure_client_call(remote_client(invocation), &request, &reply)) {
        json_object_del(host, "drain_waits"); /* a reply leaves it out once there are none */
        json_object_update(host, reply.json);
    } else if (reply.status / 100 == 4 || refusal_is_final(&reply)) {
        remote_quit(&reply);
    }
    if (!field_flag(host, "draining"))
        quit(EXIT_FAILURE, "%s is no longer draining: its hold was lifted",
             text_or_empty(host, "id"));
}

/* Says what the drains wait for, but for what was so last time. `told` has that, as its keys. */
static void tell_new_waits(const json_t *hosts, json_t *told)
{
    json_auto_t *before = json_copy(told);
    json_object_clear(told);
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        const json_t *waits = json_object_get(host, "drain_waits");
        for (size_t j = 0; j < json_array_size(waits); j++) {
            g_autofree char *sentence = drain_wait_sentence(host, json_array_get(waits, j));
            if (!json_object_get(before, sentence))
                complain("%s", sentence);
            json_object_set_new(told, sentence, json_true());
        }
    }
}

static bool await_empty(struct invocation *invocation, json_t *hosts)
{
    double until_ms = (double)tenure_now_ms() + 1000 * flag_number(invocation, "timeout", 1e12);
    json_auto_t *told = json_object();
    for (double shown = -1;; g_usleep(PROGRESS_MS * 1000)) {
        double left = 0;
        size_t index, busy = 0;
        json_t *host;
        json_array_foreach (hosts, index, host) {
            if (field_number(host, "sandboxes") > 0)
                refresh(invocation, host);
            left += field_number(host, "sandboxes");
            busy += field_number(host, "sandboxes") > 0;
        }
        if (left != shown)
            complain("sandboxes left: %.0f, on %zu of %zu hosts", left, busy, index);
        shown = left;
        tell_new_waits(hosts, told);
        if (left == 0 || (double)tenure_now_ms() >= until_ms)
            return left == 0;
    }
}

static const char *drain_warning(const struct invocation *invocation)
{
    bool move = flag_given(invocation, "move"), deadline = flag_given(invocation, "deadline");
    if (move && deadline)
        return "Their replace sandboxes will be stopped and started elsewhere, and whatever is\n"
               "left at the deadline will be stopped for good.";
    if (deadline)
        return "Every sandbox still on them at the deadline will be stopped for good.";
    return move ? "Their replace sandboxes will be stopped and started elsewhere." : NULL;
}

int drain_main(struct invocation *invocation)
{
    if (flag_given(invocation, "timeout") && !flag_given(invocation, "wait"))
        quit(EXIT_MISUSE, "--timeout needs --wait; to stop sandboxes after a time, use --deadline");
    struct host_action drain = { "POST", "/drain", "gets no new work", drain_warning(invocation) };
    int status;
    json_auto_t *hosts = apply(invocation, &drain, &status);
    if (flag_given(invocation, "wait") && !await_empty(invocation, hosts)) {
        complain("gave up waiting; the drain still stands");
        status = EXIT_FAILURE;
    }
    if (invocation->json)
        print_json(hosts);
    return status;
}

int undrain_main(struct invocation *invocation)
{
    const char *hold = flag_given(invocation, "hold") ? flag_text(invocation, "hold") : "default";
    g_autofree char *outcome = g_strdup_printf("is free of the hold \"%s\"", hold);
    return apply_and_print(invocation,
                           (struct host_action){ "POST", "/undrain", outcome, .lifts = hold });
}

int fence_main(struct invocation *invocation)
{
    const char *warning =
        "Their leases will end, and none is granted until `tenure unfence`. After the lease's TTL\n"
        "and the grace, keep sandboxes are marked lost and replace sandboxes start elsewhere;\n"
        "for confirmed ones, a host with a fence target is switched off once it is silent.";
    return apply_and_print(invocation,
                           (struct host_action){ "POST", "/fence", "is fenced", warning });
}

int unfence_main(struct invocation *invocation)
{
    return apply_and_print(invocation,
                           (struct host_action){ "POST", "/unfence", "may take a lease again" });
}

int confirm_dead_main(struct invocation *invocation)
{
    const char *warning =
        "Their keep sandboxes will fail and their replace sandboxes start elsewhere, at once.\n"
        "If one of these hosts is in fact running, so will two copies of a sandbox.";
    return apply_and_print(
        invocation, (struct host_action){ "POST", "/confirm-dead", "is confirmed dead", warning });
}

int fence_target_main(struct invocation *invocation)
{
    static const struct host_action set = { "PUT", "/fence-target", "has its fence target" },
                                    clear = { "DELETE", "/fence-target", "has no fence target" };
    json_auto_t *target = flag_fields(invocation);
    bool clearing = flag_given(invocation, "clear");
    if (clearing == (json_object_size(target) > 0))
        quit(EXIT_MISUSE, "fence-target takes either --ip or --plug, or else --clear");
    return apply_and_print(invocation, clearing ? clear : set);
}

int forget_main(struct invocation *invocation)
{
    const char *warning = "They will be removed with their drain holds, and their tokens revoked.";
    return apply_and_print(invocation,
                           (struct host_action){ "DELETE", "", "is forgotten", warning });
}
