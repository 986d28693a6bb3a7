/* The set of objects whose shape has run. A hash table has 64 of their bits in each entry. Once
 * that is large, a kind of object gets a bitmap, which is a tenth of the size and needs no search.
 */
#ifndef UMNEST_SRC_WALK_VISITED_H
#define UMNEST_SRC_WALK_VISITED_H

#include "walker.h"

enum { WORD = sizeof(void *) }; /* a struct with pointers is aligned to this, unless it is packed */

enum { MALLOC_ALIGNMENT = 16, FEW_ENTRIES = 2048 };

/* One target's objects, as the set of visited objects sees them. */
typedef struct objects {
    size_t size;
    uint64_t tag;          /* the size and the shape */
    unsigned spacing;      /* neighbouring bits of an entry stand for addresses 2^spacing apart */
    const umi_bitmap *map; /* or NULL */
} objects;

/* visited.c. The first takes over what the entries have of the window round `near`. */
void umi_open_bitmap(um_walk *walk, umi_bitmap *map, objects kind, uintptr_t near);
void umi_forget_visited(um_walk *walk);
/* Takes up to 64 objects off the front of a long array, and lists those that are new. */
um_status umi_claim_front(um_walk *walk, uint32_t index, umi_target *rest, objects kind);

/* Tables of pointers are better off in entries, which take 64 of them at once. */
static inline objects objects_of(um_walk *walk, const umi_target *target, size_t size) {
    objects kind = {size, size << 16 | target->shape, 4, NULL};
    umi_bitmap *map = &walk->bitmaps[(size / WORD + target->shape * 5U) % UMI_BITMAPS];
    if (size < MALLOC_ALIGNMENT)
        kind.spacing = 63 - (unsigned)__builtin_clzll(size);
    else if (!map->tag &&
             walk->visited.count + target->bytes / (64 * MALLOC_ALIGNMENT) > FEW_ENTRIES)
        umi_open_bitmap(walk, map, kind, target->start);
    kind.map = map->tag == kind.tag ? map : NULL;
    return kind;
}

/* Six bits of the address pick a bit of the entry. The key has all the others, so no two objects
 * share a bit, and in their place it has the level: 0 for an object, 1 for a block of 64... */
static inline umi_hash_key key_of(objects kind, uintptr_t start, uint64_t level) {
    return (umi_hash_key){(start & ~(UINT64_C(63) << kind.spacing)) | level << kind.spacing,
                          kind.tag};
}

/* NULL if there is no memory. */
static inline uint64_t *bits_of(um_walk *walk, objects kind, uintptr_t start, uint64_t level) {
    const umi_hash_key key = key_of(kind, start, level);
    umi_hash_entry *entry = umi_hash_home(&walk->visited, key);
    if (!umi_same_key(entry->key, key) && !(entry = umi_hash_find_or_add(&walk->visited, key)))
        return NULL;
    return &entry->value;
}

static inline um_status visit(um_walk *walk, objects kind, uintptr_t start, uint64_t level,
                              bool *is_new) {
    uint64_t *bits = bits_of(walk, kind, start, level);
    if (!bits)
        return UM_ERROR_MEMORY;
    const uint64_t bit = UINT64_C(1) << (start >> kind.spacing & 63);
    *is_new = !(*bits & bit);
    *bits |= bit;
    return UM_OK;
}

static inline bool is_in_bitmap(objects kind, uintptr_t start) {
    return kind.map && start - kind.map->start < kind.map->bytes && start % WORD == 0;
}

/* True if the object is new. */
static inline bool visit_in_bitmap(const umi_bitmap *map, uintptr_t start) {
    const size_t word = (start - map->start) / WORD;
    const uint64_t before = map->bits[word / 64], bit = UINT64_C(1) << word % 64;
    map->bits[word / 64] = before | bit;
    return !(before & bit);
}

static inline um_status visit_object(um_walk *walk, objects kind, uintptr_t start, bool *is_new) {
    if (!is_in_bitmap(kind, start))
        return visit(walk, kind, start, 0, is_new);
    *is_new = visit_in_bitmap(kind.map, start);
    return UM_OK;
}

/* Lists objects of a target, whose shape is to run on them. */
static inline um_status list_objects(um_walk *walk, uint32_t target, uintptr_t start,
                                     size_t bytes) {
    umi_graph *graph = &walk->graph;
    if (graph->objects.count) {
        umi_object_range *last = &graph->objects.items[graph->objects.count - 1];
        if (last->target == target && last->start + last->bytes == start &&
            (!graph->parallel || last->bytes < UMI_HELPING)) {
            last->bytes += bytes;
            return UM_OK;
        }
    }
    return UMI_APPEND(&graph->objects, (umi_object_range){start, bytes, target, 0});
}

/* Visits objects of a target, and lists those that are new. */
static inline um_status claim_objects(um_walk *walk, uint32_t target, objects kind, uintptr_t start,
                                      size_t bytes) {
    for (const uintptr_t end = start + bytes; start < end; start += kind.size) {
        bool is_new = false;
        UMI_TRY(visit_object(walk, kind, start, &is_new));
        walk->passed_over |= !is_new;
        if (is_new)
            UMI_TRY(list_objects(walk, target, start, kind.size));
    }
    return UM_OK;
}

#endif
