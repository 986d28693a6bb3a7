/* The set of objects whose shape has run: its bitmaps, and its marks for long arrays. */
#include "visited.h"

#include <sys/mman.h>

enum { BLOCK_BITS = 6 }; /* an entry has 64 bits, and a block is 64 objects, or 64 shorter blocks */

/* Enough for most heaps. Only the pages of the bitmap that are written take memory. */
#define WINDOW ((size_t)4 << 30)

void umi_open_bitmap(um_walk *walk, umi_bitmap *map, objects kind, uintptr_t near) {
    void *bits = mmap(NULL, WINDOW / WORD / 8, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *map = (umi_bitmap){kind.tag, (near - WINDOW / 2) / WORD * WORD,
                        bits == MAP_FAILED ? 0 : WINDOW, bits};
    kind.map = map;
    const umi_hash_entry *entry = walk->visited.entries;
    for (; entry < walk->visited.entries + walk->visited.capacity; entry++) {
        if (!umi_same_key(entry->key, key_of(kind, entry->key.address, 0)))
            continue;
        for (uint64_t left = entry->value; left; left &= left - 1) {
            const uintptr_t start = entry->key.address | (uintptr_t)__builtin_ctzll(left)
                                                             << kind.spacing;
            if (is_in_bitmap(kind, start))
                (void)visit_in_bitmap(map, start);
        }
    }
}

void umi_forget_visited(um_walk *walk) {
    umi_hash_free(&walk->visited);
    for (const umi_bitmap *map = walk->bitmaps; map < walk->bitmaps + UMI_BITMAPS; map++)
        if (map->bytes)
            munmap(map->bits, map->bytes / WORD / 8);
}

/* Marks the blocks of 64, 4096... objects that start here and end within the array. *done is the
 * length of the longest that was marked already, or 0. */
static um_status visit_blocks(um_walk *walk, objects kind, uintptr_t start, size_t left,
                              size_t *done) {
    size_t longest = umi_min(umi_lowest_bit(start / kind.size), left) | 1;
    uint64_t level = (63 - (uint64_t)__builtin_clzll(longest)) / BLOCK_BITS;
    for (; level > 0; level--) {
        bool is_new = false;
        UMI_TRY(visit(walk, kind, start, level, &is_new));
        if (!is_new)
            break;
    }
    *done = level ? (size_t)1 << BLOCK_BITS * level : 0;
    return UM_OK;
}

/* A whole block that was visited before goes at once, or n arrays that overlap would take n * n
 * steps. */
um_status umi_claim_front(um_walk *walk, uint32_t index, umi_target *rest, objects kind) {
    const size_t shortest = 1 << BLOCK_BITS, left = rest->bytes / kind.size;
    const size_t place = rest->start / kind.size % shortest;
    size_t done = 0;
    UMI_TRY(visit_blocks(walk, kind, rest->start, left, &done));
    walk->passed_over |= done != 0;
    if (!done) {
        done = umi_min(left, shortest - place);
        /* The objects of a table of pointers are neighbouring bits of one entry. */
        const uint64_t wanted = UINT64_MAX >> (shortest - done) << place;
        const bool is_dense = kind.size == (size_t)1 << kind.spacing && !kind.map;
        uint64_t *bits = is_dense ? bits_of(walk, kind, rest->start, 0) : NULL;
        if (is_dense && !bits)
            return UM_ERROR_MEMORY;
        if (bits && !(*bits & wanted)) {
            *bits |= wanted;
            UMI_TRY(list_objects(walk, index, rest->start, done * kind.size));
        } else {
            UMI_TRY(claim_objects(walk, index, kind, rest->start, done * kind.size));
        }
    }
    rest->start += done * kind.size;
    rest->bytes -= done * kind.size;
    return UM_OK;
}
