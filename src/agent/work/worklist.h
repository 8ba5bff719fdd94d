/* The work list is the controller's word on which sandboxes and commands this host should have.
 * The agent only dials out, so it keeps a long poll open, which the controller answers when the
 * list changes. Each answer is written into the table of copies, and wakes the review. Nothing
 * is started or stopped here. */
#pragma once

#include "agent/copies/copy.h"
#include "agent/link/link.h"

struct worklist {
    const struct controller_link *link;
    struct copies *copies;
    struct event *changed; /* made active by each list */

    int64_t term;     /* that the last list named; 0 before the first */
    json_t *commands; /* of that list */

    char *cursor;
    struct tenure_call *call;
    struct event *retry;
    int64_t backoff_ms;
};

/* The first three fields must be set. Nothing is asked until worklist_ask_afresh. */
void worklist_open(struct worklist *list);
void worklist_close(struct worklist *list);

/* Abandons the long poll, which may be on a dead connection, and asks for the whole list. It
 * goes on asking for as long as the host may act. */
void worklist_ask_afresh(struct worklist *list);

/* Whether the rows may be acted on: the host may act, and the list is of this very term. The lease
 * is the one that was checked, so it is also the one to take a generation or a deadline from. */
bool worklist_is_current(const struct worklist *list, struct tenure_lease *lease);
