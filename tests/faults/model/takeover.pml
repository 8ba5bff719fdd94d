/* Lease, claim and takeover of one `replace` sandbox with any replace_when, for the spin model checker.
 *
 * One host, HERE, is modelled in full: its agent, its shims and the messages between it and the
 * database. The rest of the fleet is ELSEWHERE. It runs the sandbox from the moment it is given
 * it, and has stopped by the time it gives it back, which is what the model proves of HERE.
 *
 * Each step is one transaction or one event on the host, and steps come in any order. So a
 * paused agent, a dead controller and a partition are all runs in which some step is not taken.
 * The database's wall clock is not trusted at all: a lease expires at any moment, or never.
 *
 * -DWITHOUT=RULE removes one rule, and spin must then find a run that breaks a promise. */

#define OWNER_PREDICATE       1 /* a write lands only on the writer's own row */
#define TOKEN_IN_WRITE        2 /* ... and only on the copy that it names */
#define GENERATION_PREDICATE  3 /* ... and only with a generation no older than the row's */
#define CLAIM_BEFORE_START    4 /* a copy starts only once its claim has applied */
#define FREEZE                5 /* the shim freezes its copy at the deadline */
#define DEADLINE_FROM_SEND    6 /* the deadline counts from when the renewal was sent */
#define LIST_OF_CURRENT_TERM  7 /* only a list of the current term moves a deadline */
#define START_UNDER_DEADLINE  8 /* a copy's first deadline obeys that rule too */
#define TOKEN_IN_LIST         9 /* the agent knows a copy by id and token */
#define FLEET_CLOCK          10 /* takeover is timed on the fleet clock, not the wall clock */
#define HORIZON_RECHECK      11 /* the takeover itself reads the horizon again */
#define TAKEOVER_ENDS_TERM   12 /* ... and ends the old holder's term */
#define STOP_ON_VERDICT      13 /* being missing from a list is no reason to stop a copy */
#define STOP_CANCELS_CLAIM   14 /* a copy that was reported gone never starts */
#define RESTART_IN_TIME      15 /* the shim drops an order to restart that comes past the deadline */
#define WORD_BEFORE_TAKEOVER 16 /* time alone never moves a `confirmed` sandbox */
#define WORD_IN_A_DRAIN      17 /* ... not even one that a drain has told to stop */

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define rule(name) (WITHOUT != name)

/* Grants, renewals and placements in one run. There and back takes five. */
#ifndef GENERATIONS
#define GENERATIONS 5
#endif
/* TTL plus grace, in ticks. Timers count down from it, which keeps time finite. */
#define WAIT 1

mtype = { HERE, ELSEWHERE, creating, running, lost, stopping, deleted, claiming, claimed, frozen, down,
          confirmed, silent };

/* The sandbox's replace_when: frozen, confirmed or silent. */
mtype when;

/* The database. A term of 0 is no live lease; a status of 0 is no row. */
byte issued, term, latest, horizon_left;
mtype status, owner;
byte row_gen, row_token;

/* A controller once saw that the horizon had passed. It counts only if nothing is read again. */
bool takeover_decided;

/* Messages on their way. A list or a write can arrive at any later time, and again. */
typedef Lease { byte term, gen, left };
typedef List { byte term, token; mtype status };
typedef Write { byte gen, token; mtype status };
Lease reply;
List late_list;
Write late_write;

/* The host: the last lease and list that its agent received, and the copies that it has. */
Lease lease;
List list;
typedef Copy { byte token, left; mtype state };
Copy copy[2];

#define room_for_generation (issued < GENERATIONS)
#define list_is_current (lease.term && (list.term == lease.term || !rule(LIST_OF_CURRENT_TERM)))
#define listed(i) (list.token && (list.token == copy[i].token || !rule(TOKEN_IN_LIST)))
#define started(i) (copy[i].state == running || copy[i].state == frozen || copy[i].state == down)
#define have(t) (copy[0].token == t || copy[1].token == t)
#define is_the_rows(i) (owner == HERE && row_token == copy[i].token)
#define is_ordered(i) (is_the_rows(i) || copy[i].token < row_token)
#define copies_running \
    ((copy[0].state == running) + (copy[1].state == running) + (owner == ELSEWHERE))

/* --- The database --- */

inline grant()
{
    issued++;
    latest = issued;
    term = (term -> term : issued);
    horizon_left = WAIT;
    reply.term = term; reply.gen = latest; reply.left = WAIT
}

/* A write of an ended term fails lease_is_live() for ever, so it need not be remembered. */
inline end_term()
{
    term = 0; latest = 0;
    late_write.gen = 0; late_write.token = 0; late_write.status = 0
}

inline place(host)
{
    issued++;
    owner = host; status = creating; row_gen = issued; row_token = issued;
    latest = (host == HERE -> issued : latest)
}

#define lease_is_live(gen) (term && term <= gen && gen <= latest)
#define owns(token) (!rule(OWNER_PREDICATE) || \
    (owner == HERE && (token == row_token || !rule(TOKEN_IN_WRITE))))
#define is_legal(to) (status != deleted && (status != stopping || to == deleted))
#define applies(gen, token, to) (lease_is_live(gen) && owns(token) && is_legal(to) && \
    (row_gen <= gen || !rule(GENERATION_PREDICATE)))

inline land(its_gen, its_token, to)
{
    assert(owner == HERE && its_token == row_token); /* only the owner writes */
    assert(its_gen >= row_gen);                      /* generations only rise */
    status = to; row_gen = its_gen
}

inline read_list(into)
{
    into.term = term;
    into.token = (owner == HERE && status != deleted -> row_token : 0);
    into.status = (into.token -> status : 0)
}

#define claimed_here (owner == HERE && status != creating && status != deleted)
#define horizon_passed (horizon_left == 0 || (!rule(FLEET_CLOCK) && term == 0))
#define time_is_enough (when != confirmed || \
    (status == stopping -> !rule(WORD_IN_A_DRAIN) : !rule(WORD_BEFORE_TAKEOVER)))

/* --- The host --- */

inline forget(i)
{
    copy[i].token = 0; copy[i].left = 0; copy[i].state = 0
}

inline pass_time(i)
{
    copy[i].left = (copy[i].left -> copy[i].left - 1 : 0);
    if
    :: copy[i].state == running && copy[i].left == 0 && rule(FREEZE) -> copy[i].state = frozen
    :: else
    fi
}

/* A write is sent, and either lands now or is put by to land late. */
#define SEND(guard, write_token, to, on_reply)                                                    \
    :: d_step { guard && applies(lease.gen, write_token, to) ->                                   \
                land(lease.gen, write_token, to); on_reply }                                      \
    :: d_step { guard && !late_write.gen && lease_is_live(lease.gen) ->                           \
                late_write.gen = lease.gen; late_write.token = write_token;                       \
                late_write.status = to }

#define STEPS_OF_COPY(i)                                                                          \
    /* The claim is noted, sent and answered; the answer can take any time to be acted on. */     \
    :: d_step { !copy[i].token && (i == 0 || copy[0].token) && list_is_current &&                 \
                list.status == creating && !have(list.token) ->                                   \
                copy[i].token = list.token;                                                       \
                copy[i].state = (rule(CLAIM_BEFORE_START) -> claiming : claimed) }                \
    SEND(copy[i].state == claiming, copy[i].token, running, copy[i].state = claimed)              \
    :: d_step { copy[i].state == claimed && lease.left && !rule(START_UNDER_DEADLINE) ->          \
                copy[i].left = lease.left; copy[i].state = running }                              \
    /* Starting, thawing and extending are one step: a deadline that is still ahead. */           \
    :: d_step { (copy[i].state == claimed || started(i)) && list_is_current && listed(i) &&       \
                lease.left > copy[i].left -> copy[i].left = lease.left;                           \
                copy[i].state = (copy[i].state == down -> down : running) }                       \
    /* The main process exits. The agent orders its restart under a lease and a current list, */  \
    /* but the order can take any time to arrive, so the model lets it come at any moment. */     \
    :: d_step { copy[i].state == running -> copy[i].state = down }                                \
    :: d_step { copy[i].state == down && (copy[i].left || !rule(RESTART_IN_TIME)) ->              \
                copy[i].state = running }                                                         \
    SEND(started(i), copy[i].token, running, skip)                                                \
    /* The verdicts: `stopping` in the list, or the inventory route's "stop". */                  \
    :: d_step { copy[i].token && list.token == copy[i].token && list.status == stopping ->        \
                forget(i) }                                                                       \
    :: d_step { copy[i].token && list_is_current && !listed(i) &&                                 \
                (row_token > copy[i].token || status == deleted || !rule(STOP_ON_VERDICT)) ->     \
                assert(!is_the_rows(i) || status != running); /* silence destroys nothing */      \
                forget(i) }

#define has_copy(t) (rule(STOP_CANCELS_CLAIM) -> have(t) : \
    ((copy[0].token == t && started(0)) || (copy[1].token == t && started(1))))

active proctype fleet()
{
    if
    :: when = frozen
    :: when = confirmed
    :: when = silent
    fi;
    do
    /* At most one copy runs. Of a `silent` sandbox several may, and their tokens order them. */
    :: d_step { copies_running > 1 && when != silent -> assert(copies_running <= 1) }
    :: d_step { copies_running > 1 -> assert(is_ordered(0) && is_ordered(1)) }

    /* Only `frozen` relies on the host's clock. For the others it never moves, so nothing times out. */
    :: d_step { when != frozen && horizon_left -> horizon_left-- }
    /* Time passes on the host. The fleet clock follows it, or stands still. */
    :: atomic { when == frozen ->
        reply.left = (reply.left -> reply.left - 1 : 0);
        lease.left = (lease.left -> lease.left - 1 : 0);
        pass_time(0); pass_time(1);
        if
        :: horizon_left -> horizon_left--
        :: skip
        fi
    }

    /* A lease request lands. A request that was late only gives an earlier deadline. */
    :: d_step { room_for_generation -> grant() }
    :: d_step { term -> end_term() } /* expiry, a release or an operator's fence */
    :: d_step { reply.term ->
        lease.term = reply.term; lease.gen = reply.gen;
        lease.left = (rule(DEADLINE_FROM_SEND) -> reply.left : WAIT);
        reply.term = 0; reply.gen = 0; reply.left = 0 }

    /* Work lists, prompt or late. A placement's generation reaches the host with its list. */
    :: d_step { read_list(list) }
    :: d_step { !late_list.term && term -> read_list(late_list) }
    :: d_step { late_list.term ->
        list.term = late_list.term; list.token = late_list.token; list.status = late_list.status }
    :: d_step { list_is_current && list.token > lease.gen -> lease.gen = list.token }

    STEPS_OF_COPY(0)
    STEPS_OF_COPY(1)
    SEND(list_is_current && list.status == stopping && !has_copy(list.token), list.token, deleted,
         skip)
    :: d_step { late_write.gen && applies(late_write.gen, late_write.token, late_write.status) ->
        land(late_write.gen, late_write.token, late_write.status) }

    /* The scheduler: a first placement or a move back, and a move of what is unclaimed. */
    :: d_step { room_for_generation && term && owner != HERE -> place(HERE) }
    :: d_step { room_for_generation && owner == HERE && status == creating -> place(ELSEWHERE) }

    /* A drain that moves: stop, see it stopped, place again. */
    :: d_step { claimed_here -> status = stopping }
    :: d_step { room_for_generation && status == deleted -> place(ELSEWHERE) }

    /* Reclaim: `lost` when nothing fits, or placed again. */
    :: d_step { claimed_here && horizon_passed && !rule(HORIZON_RECHECK) ->
        takeover_decided = true }
    :: d_step { claimed_here && horizon_passed && status != stopping -> status = lost }
    :: d_step { claimed_here && (horizon_passed || takeover_decided) && time_is_enough &&
        room_for_generation ->
        takeover_decided = false;
        if
        :: rule(TAKEOVER_ENDS_TERM) -> end_term()
        :: else
        fi;
        place(ELSEWHERE) }

    /* The host is off, and is confirmed to be. See confirmation.pml for whose word that takes. */
    :: d_step { claimed_here && when == confirmed && room_for_generation ->
        forget(0); forget(1); end_term();
        lease.term = 0; lease.gen = 0; lease.left = 0; reply.term = 0; reply.gen = 0; reply.left = 0;
        read_list(list); read_list(late_list);
        place(ELSEWHERE) }
    od
}
