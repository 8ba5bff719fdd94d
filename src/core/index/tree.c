#include "core/index/tree.h"

#include <glib.h>
#include <string.h>

enum { KEY_BITS = 64 * KEY_WORDS };

/* Puts a zero before each bit. */
static uint64_t spaced(int32_t amount)
{
    uint64_t bits = (uint32_t)amount;
    bits = (bits | bits << 16) & 0x0000ffff0000ffff;
    bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
    bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits << 2) & 0x3333333333333333;
    return (bits | bits << 1) & 0x5555555555555555;
}

static int side_of(const struct leaf *leaf, int bit)
{
    return (int)(leaf->key[bit / 64] >> (63 - bit % 64) & 1);
}

/* No two hosts have one position, so there is such a bit. */
static int first_difference(const struct leaf *a, const struct leaf *b)
{
    int word = 0;
    while (word < KEY_WORDS - 1 && a->key[word] == b->key[word])
        word++;
    return 64 * word + __builtin_clzll(a->key[word] ^ b->key[word]);
}

static void outdate(struct branch *branch)
{
    for (; branch && !branch->is_outdated; branch = branch->parent)
        branch->is_outdated = true;
}

void tree_gather(struct branch *branch)
{
    if (!branch || !branch->is_outdated)
        return;
    tree_gather(branch->sides[0]);
    tree_gather(branch->sides[1]);
    const struct bounds *a = &branch->sides[0]->bounds, *b = &branch->sides[1]->bounds;
    struct bounds both = { a->any_marks | b->any_marks,
                           a->all_marks & b->all_marks,
                           MAX(a->best_score, b->best_score),
                           MIN(a->penalised_until_ms, b->penalised_until_ms),
                           a->hosts + b->hosts,
                           MIN(a->first_position, b->first_position) };
    for (int axis = 0; axis < AXES; axis++) {
        both.most_free[axis] = MAX(a->most_free[axis], b->most_free[axis]);
        both.least_free[axis] = MIN(a->least_free[axis], b->least_free[axis]);
        both.most_total[axis] = MAX(a->most_total[axis], b->most_total[axis]);
    }
    branch->bounds = both;
    branch->is_outdated = false;
}

static struct branch **link_to(struct branch **root, const struct branch *branch)
{
    struct branch *parent = branch->parent;
    return parent ? &parent->sides[parent->sides[1] == branch] : root;
}

static void insert(struct branch **root, struct leaf *leaf)
{
    struct branch *at = *root;
    leaf->branch.bit = KEY_BITS;
    if (!at) {
        *root = &leaf->branch;
        return;
    }
    while (at->sides[0])
        at = at->sides[side_of(leaf, at->bit)];
    int bit = first_difference(leaf, (struct leaf *)at), side = side_of(leaf, bit);
    while (at->parent && at->parent->bit > bit)
        at = at->parent;

    struct branch *fork = g_new(struct branch, 1);
    *fork = (struct branch){ at->parent, .bit = bit };
    fork->sides[side] = &leaf->branch;
    fork->sides[!side] = at;
    *link_to(root, at) = fork;
    at->parent = leaf->branch.parent = fork;
    outdate(fork);
}

void tree_remove(struct branch **root, struct leaf *leaf)
{
    struct branch *fork = leaf->branch.parent;
    if (fork) {
        struct branch *other = fork->sides[fork->sides[0] == &leaf->branch];
        *link_to(root, fork) = other;
        other->parent = fork->parent;
        g_free(fork);
        outdate(other->parent);
    } else if (*root == &leaf->branch) {
        *root = NULL;
    }
    leaf->branch = (struct branch){ 0 };
}

static bool are_equal(const struct bounds *a, const struct bounds *b)
{
    return a->any_marks == b->any_marks && a->best_score == b->best_score &&
           a->penalised_until_ms == b->penalised_until_ms && a->hosts == b->hosts &&
           a->first_position == b->first_position &&
           memcmp(a->most_free, b->most_free, sizeof a->most_free) == 0 &&
           memcmp(a->least_free, b->least_free, sizeof a->least_free) == 0 &&
           memcmp(a->most_total, b->most_total, sizeof a->most_total) == 0;
}

void tree_put(struct branch **root, struct leaf *leaf, const struct bounds *bounds)
{
    if (are_equal(&leaf->branch.bounds, bounds))
        return; /* as after most heartbeats, and every renewal */
    tree_remove(root, leaf);
    leaf->branch.bounds = *bounds;
    leaf->key[0] = bounds->all_marks;
    leaf->key[1] =
        spaced(bounds->least_free[AXIS_MEMORY]) << 1 | spaced(bounds->least_free[AXIS_CPU]);
    leaf->key[2] = bounds->first_position;
    insert(root, leaf);
}

void tree_stamp(struct leaf *leaf, uint64_t stamp)
{
    for (struct branch *at = &leaf->branch; at && at->stamp != stamp; at = at->parent)
        at->stamp = stamp;
}

struct host *branch_host(const struct branch *branch)
{
    while (branch->sides[0])
        branch = branch->sides[0];
    return ((const struct leaf *)branch)->host;
}
