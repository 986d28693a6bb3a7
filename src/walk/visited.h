/* The set of objects whose shape has run. */
#ifndef UMNEST_SRC_WALK_VISITED_H
#define UMNEST_SRC_WALK_VISITED_H

#include "walker.h"

enum { WORD = sizeof(void *) }; /* a struct with pointers is aligned to this, unless it is packed */

enum { MALLOC_ALIGNMENT = 16 };

/* One target's objects, as the set of visited objects sees them. */
typedef struct objects {
    size_t size;
    uint64_t tag;     /* the size and the shape */
    unsigned spacing; /* neighbouring bits of an entry stand for addresses 2^spacing apart */
    uint64_t *bits;   /* NULL, or one for each word within the confines, in place of the entries */
} objects;

static inline uint64_t tag_of(const umi_target *target, size_t size) {
    return size << 16 | target->shape;
}

static inline objects objects_of(const umi_target *target, size_t size) {
    return (objects){size, tag_of(target, size),
                     size < MALLOC_ALIGNMENT ? 63 - (unsigned)__builtin_clzll(size) : 4, NULL};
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

static inline um_status visit_object(um_walk *walk, objects kind, uintptr_t start, bool *is_new) {
    if (!kind.bits || start % WORD)
        return visit(walk, kind, start, 0, is_new);
    const size_t word = (start - walk->confines.start) / WORD;
    const uint64_t bit = UINT64_C(1) << word % 64;
    *is_new = !(kind.bits[word / 64] & bit);
    kind.bits[word / 64] |= bit;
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
