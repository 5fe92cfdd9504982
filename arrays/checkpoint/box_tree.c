/* A packed R-tree. The boxes are sorted along a Z-order curve, so that neighbours in the list are
 * mostly neighbours in space, and node n has the two halves of its boxes in nodes 2n and 2n + 1. */

#include "arrays/checkpoint/box_tree.h"

#include "arrays/support/list.h"

#define LEAF_SIZE 8

/* The axis on which two corners differ in the highest bit decides. */
static int by_curve(const void *left, const void *right, void *ndim)
{
    const uint64_t *a = (*(const struct box *const *)left)->start;
    const uint64_t *b = (*(const struct box *const *)right)->start;
    uint64_t highest = 0;
    int order = 0;
    for (unsigned i = 0; i < *(unsigned *)ndim; i++) {
        const uint64_t differing = a[i] ^ b[i];
        if (highest < differing && highest < (highest ^ differing)) {
            highest = differing;
            order = compare_numbers(a[i], b[i]);
        }
    }
    return order;
}

static uint64_t *bounds_of(const struct box_tree *tree, size_t node)
{
    return tree->bounds + node * 2 * tree->ndim;
}

static void bound(const struct box_tree *tree, size_t node, size_t first, size_t end)
{
    uint64_t *const from = bounds_of(tree, node), *const to = from + tree->ndim;
    for (unsigned i = 0; i < tree->ndim; i++)
        from[i] = UINT64_MAX;
    for (size_t at = first; at < end; at++) {
        const struct box *box = tree->boxes[at];
        for (unsigned i = 0; i < tree->ndim; i++) {
            from[i] = lesser(from[i], box->start[i]);
            to[i] = greater(to[i], box->start[i] + box->count[i]);
        }
    }
    if (end - first > LEAF_SIZE) {
        bound(tree, 2 * node, first, (first + end) / 2);
        bound(tree, 2 * node + 1, (first + end) / 2, end);
    }
}

int box_tree_build(struct box_tree *tree)
{
    const size_t nodes = 4 * (tree->count / LEAF_SIZE + 1);
    if (!(tree->bounds = LIST_NEW(uint64_t, nodes * 2 * tree->ndim)))
        return FAIL_MEMORY();
    qsort_r((void *)tree->boxes, tree->count, sizeof(void *), by_curve, &tree->ndim);
    bound(tree, 1, 0, tree->count);
    return 0;
}

struct search {
    const struct box_tree *tree;
    struct box box;
    box_visitor *visit;
    void *context;
};

static int visit_if_shared(const struct search *search, const struct box *found)
{
    uint64_t start[SLUICE_MAX_DIMS], count[SLUICE_MAX_DIMS];
    const struct box *box = &search->box;
    for (unsigned i = 0; i < search->tree->ndim; i++) {
        start[i] = greater(found->start[i], box->start[i]);
        const uint64_t end =
            lesser(found->start[i] + found->count[i], box->start[i] + box->count[i]);
        if (start[i] >= end)
            return 0;
        count[i] = end - start[i];
    }
    return search->visit(search->context, found, (struct box){start, count});
}

static int search_node(const struct search *search, size_t node, size_t first, size_t end)
{
    const struct box_tree *tree = search->tree;
    const uint64_t *const from = bounds_of(tree, node), *const to = from + tree->ndim;
    for (unsigned i = 0; i < tree->ndim; i++)
        if (search->box.start[i] >= to[i] || search->box.start[i] + search->box.count[i] <= from[i])
            return 0;
    int status = 0;
    if (end - first > LEAF_SIZE) {
        status = search_node(search, 2 * node, first, (first + end) / 2);
        return status ? status : search_node(search, 2 * node + 1, (first + end) / 2, end);
    }
    for (size_t at = first; !status && at < end; at++)
        status = visit_if_shared(search, tree->boxes[at]);
    return status;
}

int box_tree_search(const struct box_tree *tree, struct box box, box_visitor *visit, void *context)
{
    return search_node(&(struct search){tree, box, visit, context}, 1, 0, tree->count);
}
