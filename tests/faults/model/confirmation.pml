/* Whose word lets a `confirmed` sandbox be placed again, for the spin model checker.
 *
 * takeover.pml has one boot of one host. Here the host's id can pass to a new holder, by a reboot or
 * to a clone on a second machine, and a controller switches machines off. Claims and stops are single
 * steps, since takeover.pml covers their messages. There is no clock: a lease can end at any moment.
 *
 * The fence target is taken to be the machine of the holder that had the lease when the attempt began.
 * A fence agent may fail, or claim success without effect, and its report may come at any later time.
 *
 * -DWITHOUT=RULE removes one rule, and spin must then find a run that breaks a promise. */

#define WORD_ON_THAT_HOLDER 1 /* the word on the present holder says nothing of an earlier one */
#define REBOOT_IS_NO_WORD   2 /* nor does the coming of a new holder */
#define VERIFIED_OFF        3 /* an attempt confirms only what `status` showed */
#define BAR_FIRST           4 /* the host is barred when an attempt begins */
#define NO_UNFENCE          5 /* ... and stays so while the fence agent may run */
#define OWN_ATTEMPT         6 /* a report counts only for the attempt that it came from */
#define SPARE_KEEP          7 /* no attempt begins on a host that has a keep sandbox */

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define rule(name) (WITHOUT != name)

#define BOOTS 3
#define ATTEMPTS 2

/* Two machines that may use the host's id. A boot of 0 is off. */
byte boots, boot[2];
bool runs_copy[2], runs_keep[2];

/* The database: the lease, the sandbox's row, and the attempt under way. */
byte holder, holders_machine, row_holder, attempts, attempt;
bool live, barred, has_keep, confirmed_off[BOOTS + 1], moved;

/* A controller's fence agent, and its report on its way. */
mtype = { ordering, asking };
mtype phase;
byte agents_attempt, target, reported_attempt;

inline switch_off(m)
{
    boot[m] = 0; runs_copy[m] = false; runs_keep[m] = false
}

inline confirm_holder()
{
    confirmed_off[holder] = true; barred = true; live = false
}

#define acts(m) (live && boot[m] == holder)
#define has_word (confirmed_off[row_holder] || \
    (!rule(WORD_ON_THAT_HOLDER) && confirmed_off[holder]) || \
    (!rule(REBOOT_IS_NO_WORD) && holder != row_holder))

#define STEPS_OF_MACHINE(m)                                                                  \
    :: d_step { !boot[m] && boots < BOOTS -> boots++; boot[m] = boots }                      \
    :: d_step { boot[m] -> switch_off(m) }                                                   \
    :: d_step { boot[m] && !live && !barred ->                                               \
                holder = boot[m]; holders_machine = m; live = true;                          \
                confirmed_off[holder] = false }                                              \
    :: d_step { acts(m) && !row_holder && !moved -> row_holder = holder; runs_copy[m] = true } \
    :: d_step { acts(m) && row_holder == holder -> runs_copy[m] = false; row_holder = 0 }    \
    :: d_step { acts(m) && !has_keep -> has_keep = true; runs_keep[m] = true }

active proctype fleet()
{
end:
    do
    STEPS_OF_MACHINE(0)
    STEPS_OF_MACHINE(1)
    :: d_step { live -> live = false }

    /* An operator, who confirms only what is true. */
    :: d_step { holder && boot[holders_machine] != holder -> confirm_holder() }
    :: d_step { barred && (!attempt || !rule(NO_UNFENCE)) -> barred = false; attempt = 0 }

    /* An attempt. It runs out only once its agent has been killed, if the agent is still at work. */
    :: d_step { holder && !live && !attempt && !phase && attempts < ATTEMPTS &&
                (!has_keep || !rule(SPARE_KEEP)) ->
        attempts++; attempt = attempts; barred = barred || rule(BAR_FIRST);
        agents_attempt = attempt; target = holders_machine; phase = ordering }
    :: d_step { phase == ordering ->
        assert(!runs_keep[target]); /* silence destroys nothing */
        switch_off(target); phase = asking }
    :: d_step { phase == ordering -> phase = asking }
    :: d_step { phase == asking && (!boot[target] || !rule(VERIFIED_OFF)) ->
        reported_attempt = agents_attempt; phase = 0 }
    :: d_step { attempt || phase -> attempt = 0; phase = 0 }
    :: d_step { reported_attempt && attempt && (reported_attempt == attempt || !rule(OWN_ATTEMPT)) ->
        confirm_holder(); attempt = 0; reported_attempt = 0; phase = 0 }

    :: d_step { !moved && (!row_holder || has_word) ->
        assert(!runs_copy[0] && !runs_copy[1]); /* at most one copy runs */
        moved = true; row_holder = 0 }
    od
}
