/* Finds which of many boxes meet another, without looking at them all. */

#pragma once

#include "arrays/plan/mapping.h"

struct box_tree {
    unsigned ndim;
    const struct box **boxes; /* The caller's list, which building sorts. */
    size_t count;
    uint64_t *bounds; /* The caller frees it. For each node, where its boxes start and end. */
};

/* Given the first three fields. */
int box_tree_build(struct box_tree *tree);

/* Gets one of the tree's boxes, and what it shares with the one that is looked for. */
typedef int box_visitor(void *context, const struct box *found, struct box shared);

/* Visits each box that shares an element with `box`, until a visit fails. */
int box_tree_search(const struct box_tree *tree, struct box box, box_visitor *visit, void *context);
