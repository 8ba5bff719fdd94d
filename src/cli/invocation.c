#include "cli/invocation.h"

#include "base/json.h"

void invocation_clear(struct invocation *invocation)
{
    json_decref(invocation->flags);
    g_ptr_array_unref(invocation->operands);
}

const char *operand(const struct invocation *invocation, guint index)
{
    return index < invocation->operands->len ? invocation->operands->pdata[index] : NULL;
}

char **operands_from(const struct invocation *invocation, guint index)
{
    return (char **)invocation->operands->pdata + MIN(index, invocation->operands->len);
}

json_t *word_list(char **arguments)
{
    json_t *words = json_array();
    for (char **argument = arguments; *argument; argument++)
        json_array_append_new(words, json_string(*argument));
    return words;
}

bool flag_given(const struct invocation *invocation, const char *name)
{
    return json_object_get(invocation->flags, name) != NULL;
}

const char *flag_text(const struct invocation *invocation, const char *name)
{
    return field_text(invocation->flags, name);
}

double flag_number(const struct invocation *invocation, const char *name, double fallback)
{
    return flag_given(invocation, name) ? field_number(invocation->flags, name) : fallback;
}

json_t *flag_fields(const struct invocation *invocation)
{
    json_t *fields = json_object();
    g_autoptr(GPtrArray) flags = subcommand_flags(invocation->subcommand);
    for (guint i = 0; i < flags->len; i++) {
        const struct flag *flag = flags->pdata[i];
        if (flag->field && flag_given(invocation, flag->name))
            json_object_set(fields, flag->field, json_object_get(invocation->flags, flag->name));
    }
    return fields;
}
