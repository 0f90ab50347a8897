#include "src/coll/node_tree.h"

#include <stdlib.h>
#include <string.h>

/* The parts of a group: part i is the positions from bounds[i] to bounds[i + 1]. */
typedef struct {
    int count;
    int bounds[FAN_IN_MAX + 1];
} Parts;

static int member_at(const NodeShape *shape, int position)
{
    return shape->order ? shape->order[position] : position;
}

static int compare_locations(const Location *a, const Location *b)
{
    for (int level = 0; level < LOCATION_LEVELS; level++)
        if (a->instances[level] != b->instances[level])
            return a->instances[level] < b->instances[level] ? -1 : 1;
    return 0;
}

static int compare_members(const void *a, const void *b, void *locations)
{
    const int first = *(const int16_t *)a, second = *(const int16_t *)b;
    const int order = compare_locations((Location *)locations + first, (Location *)locations + second);
    return order ? order : first - second;
}

void node_order_by_location(const Location *locations, int size, int16_t *order)
{
    for (int member = 0; member < size; member++)
        order[member] = (int16_t)member;
    qsort_r(order, (size_t)size, sizeof *order, compare_members, (void *)locations);
}

/* At how many levels the members of these positions lie apart. */
static int spread_of(const NodeShape *shape, int first, int end)
{
    unsigned levels = 0;
    const Location *base = &shape->locations[member_at(shape, first)];
    for (int position = first + 1; position < end; position++)
        for (int level = 0; level < LOCATION_LEVELS; level++)
            if (shape->locations[member_at(shape, position)].instances[level] != base->instances[level])
                levels |= 1U << level;
    return __builtin_popcount(levels);
}

/* Where order is free: at the widest gap, and of those at the one nearest the middle. */
static int split(const NodeShape *shape, int first, int end)
{
    if (!shape->order)
        return fold_split(fold_make(shape->size), first, end);
    int best = first + 1, widest = -1;
    for (int position = first + 1; position < end; position++) {
        const int gap = spread_of(shape, position - 1, position + 1);
        if (gap > widest ||
            (gap == widest && abs(2 * position - first - end) < abs(2 * best - first - end))) {
            best = position;
            widest = gap;
        }
    }
    return best;
}

/* Opens the largest part that is spread as widely as the group, again and again. */
static Parts parts_of(const NodeShape *shape, int first, int end)
{
    const int spread = shape->size <= shape->fan_in ? 0 : spread_of(shape, first, end);
    Parts parts = {1, {first, end}};
    while (parts.count < shape->fan_in) {
        int *largest = NULL;
        for (int *part = parts.bounds; part < parts.bounds + parts.count; part++)
            if (part[1] - part[0] > (largest ? largest[1] - largest[0] : 1) &&
                (!spread || spread_of(shape, part[0], part[1]) == spread))
                largest = part;
        if (!largest)
            break;
        const int middle = split(shape, largest[0], largest[1]);
        memmove(largest + 2, largest + 1, (size_t)(parts.bounds + parts.count++ - largest) * sizeof *largest);
        largest[1] = middle;
    }
    return parts;
}

static int part_holding(const Parts *parts, int position)
{
    int part = 0;
    while (parts->bounds[part + 1] <= position)
        part++;
    return part;
}

/* With `opening_first`, the part that the group's leader leads is written out in full. */
static void write_formula(Formula *formula, const NodeShape *shape, const Parts *parts, int first, int end,
                          bool opening_first)
{
    if (parts->bounds[part_holding(parts, first) + 1] < end) {
        const int middle = split(shape, first, end);
        write_formula(formula, shape, parts, first, middle, opening_first);
        write_formula(formula, shape, parts, middle, end, false);
        formula->terms[formula->length++] = FORMULA_COMBINE;
    } else if (opening_first && end - first > 1) {
        const Parts inner = parts_of(shape, first, end);
        write_formula(formula, shape, &inner, first, end, true);
    } else {
        formula->terms[formula->length++] = (int16_t)member_at(shape, first);
    }
}

void node_tree_make(NodeTree *tree, const NodeShape *shape, int me)
{
    int position = 0;
    while (member_at(shape, position) != me)
        position++;
    Parts parts = parts_of(shape, 0, shape->size);
    tree->top.length = tree->own.length = 0;
    write_formula(&tree->top, shape, &parts, 0, shape->size, false);
    tree->parent = -1;
    int part;
    while (parts.bounds[part = part_holding(&parts, position)] != position) {
        tree->parent = member_at(shape, parts.bounds[part]);
        parts = parts_of(shape, parts.bounds[part], parts.bounds[part + 1]);
    }
    write_formula(&tree->own, shape, &parts, position, parts.bounds[part + 1], true);
}

static void write_all(Formula *formula, Fold fold, int first, int end)
{
    if (end - first > 1) {
        const int middle = fold_split(fold, first, end);
        write_all(formula, fold, first, middle);
        write_all(formula, fold, middle, end);
    }
    formula->terms[formula->length++] = (int16_t)(end - first > 1 ? FORMULA_COMBINE : first);
}

void formula_of_all(Formula *formula, int size)
{
    formula->length = 0;
    write_all(formula, fold_make(size), 0, size);
}
