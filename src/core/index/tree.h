/* A binary tree with a host at each leaf, in which each node has bounds on all the hosts below it.
 * A search can then pass over a whole branch that cannot hold a better answer than it has.
 *
 * It is a crit-bit tree: a node divides its hosts at the first bit in which their keys differ, so
 * it needs no balancing. A key is a host's marks, then the bits of its free CPU and memory in turn,
 * then its position. So the top of the tree sorts hosts into kinds, and within a kind each branch
 * has hosts with much the same room. The order only makes the bounds tight; no answer rests on it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the order in which a shortage is looked for. The last few are custom resources. */
enum axis { AXIS_MEMORY, AXIS_CPU, AXIS_DISK, AXIS_SLOTS, AXIS_CUSTOM, AXES = AXIS_CUSTOM + 4 };

/* Amounts are kept within 0 and this, which stands for any more. */
enum { AXIS_MAX = INT32_MAX };

struct bounds {
    uint64_t any_marks, all_marks;
    double best_score;          /* before any penalty */
    int64_t penalised_until_ms; /* the earliest */
    uint32_t hosts, first_position;
    int32_t most_free[AXES];  /* by the database's figures */
    int32_t least_free[AXES]; /* after pending placements too */
    int32_t most_total[AXES];
};

enum { KEY_WORDS = 3 };

struct branch {
    struct branch *parent, *sides[2]; /* a leaf has no sides */
    int bit;                          /* of the key, that divides the sides */
    bool is_outdated; /* its bounds are, and so are those of every branch above it */
    uint64_t stamp;   /* see tree_stamp */
    struct bounds bounds;
};

/* Its branch is all zero while it is in no tree. */
struct leaf {
    struct branch branch; /* first, so that a branch with no sides is its leaf */
    uint64_t key[KEY_WORDS];
    struct host *host;
};

/* Adds the leaf with these bounds of its one host, or moves it to where they now put it. */
void tree_put(struct branch **root, struct leaf *leaf, const struct bounds *bounds);
void tree_remove(struct branch **root, struct leaf *leaf);

/* Brings the bounds of a branch and all below it up to date, after any number of those. */
void tree_gather(struct branch *branch);

/* Writes the stamp on the leaf and on every branch above it. */
void tree_stamp(struct leaf *leaf, uint64_t stamp);

/* The host of a leaf, or one of those below a branch. */
struct host *branch_host(const struct branch *branch);
