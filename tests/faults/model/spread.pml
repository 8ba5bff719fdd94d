/* Keeping a group's members apart, for the spin model checker.
 *
 * Two controllers each place or move one or two members in a transaction. Their snapshots may be of
 * any age, so they choose any place at all. The hosts' own locks are left out: a place has several
 * hosts, so two transactions need not meet on one. A transaction may be lost before it commits, and
 * a member may be lost, come back where it was, or end, at any moment.
 *
 * -DWITHOUT=RULE removes one rule, and spin must then find a run that puts two members together. */

#define GROUP_LOCK       1 /* one transaction at a time places a group's members */
#define READ_AFTER_LOCK  2 /* it reads where they are once it has the lock */
#define CHECK_IN_BATCH   3 /* the members that it places are held against each other too */
#define LOST_HOLDS_PLACE 4 /* a lost member keeps its place until it is given another */

#ifndef WITHOUT
#define WITHOUT 0
#endif
#define rule(name) (WITHOUT != name)

#define MEMBERS 3
#define PLACES 2
#define NOWHERE 0

byte place[MEMBERS];
bool lost[MEMBERS], row_locked[MEMBERS], group_locked;

#define holds(m, p) (place[m] == p && (rule(LOST_HOLDS_PLACE) || !lost[m]))
#define is_free(p, self) \
    ((self == 0 || !holds(0, p)) && (self == 1 || !holds(1, p)) && (self == 2 || !holds(2, p)))
#define wants_place(m) (!row_locked[m] && (place[m] == NOWHERE || lost[m]))
#define apart(a, b) (place[a] == NOWHERE || place[a] != place[b])

inline pick(m, p) {
    if
    :: wants_place(0) -> m = 0
    :: wants_place(1) -> m = 1
    :: wants_place(2) -> m = 2
    fi;
    row_locked[m] = true;
    select(p : 1 .. PLACES)
}

inline check() {
    first_passes = is_free(first_to, first);
    second_passes = second_to != NOWHERE && is_free(second_to, second) &&
                    (!rule(CHECK_IN_BATCH) || second_to != first_to)
}

inline write(passes, m, p) {
    if
    :: passes -> place[m] = p; lost[m] = false
    :: else
    fi
}

inline finish() {
    row_locked[first] = false;
    if
    :: second_to != NOWHERE -> row_locked[second] = false
    :: else
    fi;
    first = 0; second = 0; first_to = NOWHERE; second_to = NOWHERE;
    first_passes = false; second_passes = false
}

active [2] proctype controller() {
    byte first, second, first_to, second_to;
    bool first_passes, second_passes;
end:
    do
    :: atomic {
           pick(first, first_to);
           if
           :: pick(second, second_to)
           :: skip
           fi;
           check() /* what the statement's own snapshot shows */
       };
       if
       :: atomic { rule(GROUP_LOCK) && group_locked -> finish() }
       :: atomic { !rule(GROUP_LOCK) || !group_locked -> group_locked = true };
          atomic {
              if
              :: rule(READ_AFTER_LOCK) -> check()
              :: else
              fi
          };
          atomic {
              if
              :: write(first_passes, first, first_to); write(second_passes, second, second_to)
              :: skip /* rolled back */
              fi;
              assert(apart(0, 1) && apart(0, 2) && apart(1, 2));
              group_locked = false;
              finish()
          }
       fi
    od
}

active [MEMBERS] proctype member() {
    byte m = _pid - 2;
end:
    do
    :: atomic { !row_locked[m] && place[m] != NOWHERE -> lost[m] = !lost[m] }
    :: atomic { !row_locked[m] && place[m] != NOWHERE -> place[m] = NOWHERE; lost[m] = false }
    od
}
