/* Shell completion. The scripts only ask `tenure __complete`, which answers from the table of
 * subcommands and, for ids, from the controller. */
#include <stdlib.h>

#include "cli/output.h"
#include "cli/remote.h"
#include "cli/subcommands/table.h"

enum { ASK_MS = 1000 };

static const char bash_script[] =
    "_tenure() {\n"
    "    mapfile -t COMPREPLY < <(\"$1\" __complete -- \"${COMP_WORDS[@]:1:COMP_CWORD}\" "
    "2>/dev/null)\n"
    "}\n"
    "complete -o default -F _tenure tenure\n";

static const char zsh_script[] =
    "#compdef tenure\n"
    "_tenure() {\n"
    "    local -a found\n"
    "    found=(${(f)\"$(${~words[1]} __complete -- \"${(@)words[2,CURRENT]}\" 2>/dev/null)\"})\n"
    "    compadd -a found || _files\n"
    "}\n"
    "if [[ $funcstack[1] == _tenure ]]; then _tenure \"$@\"; else compdef _tenure tenure; fi\n";

/* What stands for an id in a usage or as a flag's value, and where such ids are listed. */
static const struct {
    const char *word, *path, *field;
} id_lists[] = {
    { "HOST", "/v1/agents?limit=1000", "id" },
    { "SANDBOX", "/v1/sandboxes?limit=1000&ended=false", "id" },
    { "ORPHAN", "/v1/orphans?limit=1000", "id" },
    { "PROJECT", "/v1/projects?limit=1000", "name" },
};

int completion_main(struct invocation *invocation)
{
    fputs(g_str_equal(operand(invocation, 0), "bash") ? bash_script : zsh_script, stdout);
    return EXIT_SUCCESS;
}

static void offer(const char *typed, const char *word)
{
    if (g_str_has_prefix(word, typed))
        say("%s", word);
}

static void offer_subcommands(const char *typed)
{
    for (const struct subcommand *subcommand = subcommands; subcommand->name; subcommand++)
        if (subcommand->group)
            offer(typed, subcommand->name);
}

static void offer_ids(struct invocation *invocation, const char *typed, const char *path,
                      const char *field)
{
    struct tenure_request request = { .path = path, .timeout_ms = ASK_MS };
    g_auto(Reply) reply = { 0 };
    tenure_client_call(remote_client(invocation), &request, &reply);
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(reply.json, "items"), index, item)
        offer(typed, text_or_empty(item, field));
}

/* In "[HOST|SANDBOX]" or "keep|replace", capitals stand for things and the rest for themselves. */
static void offer_for(struct invocation *invocation, const char *typed, const char *pattern)
{
    g_auto(GStrv) words = g_strsplit_set(pattern, "[]|. ", -1);
    for (char **word = words; *word; word++) {
        if (g_ascii_islower(**word))
            offer(typed, *word);
        if (g_str_equal(*word, "COMMAND"))
            offer_subcommands(typed);
        for (size_t i = 0; i < G_N_ELEMENTS(id_lists); i++)
            if (g_str_equal(*word, id_lists[i].word))
                offer_ids(invocation, typed, id_lists[i].path, id_lists[i].field);
    }
}

int complete_main(struct invocation *invocation)
{
    guint last = invocation->operands->len - 1;
    const char *typed = operand(invocation, last);
    const char *before = last > 0 ? operand(invocation, last - 1) : "";
    const struct subcommand *subcommand = NULL;
    for (guint i = 0; i < last; i++) {
        if (g_str_equal(operand(invocation, i), "--"))
            return EXIT_SUCCESS;
        if (g_str_equal(operand(invocation, i), "--url"))
            json_object_set_new(invocation->flags, "url", json_string(operand(invocation, i + 1)));
        subcommand = subcommand ? subcommand : subcommand_find(operand(invocation, i));
    }

    const char *pattern = subcommand ? subcommand->usage : "COMMAND";
    g_autoptr(GPtrArray) flags = subcommand_flags(subcommand);
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        g_autofree char *name = g_strconcat("--", flag->name, NULL);
        if (typed[0] == '-')
            offer(typed, name);
        if (flag->value && g_str_equal(name, before))
            pattern = flag->value;
    }
    if (typed[0] != '-')
        offer_for(invocation, typed, pattern);
    return EXIT_SUCCESS;
}
