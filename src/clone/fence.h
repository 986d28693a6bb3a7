/* What a shape's macros do in a fenced walk, where everything must lie in one range of memory. Each
 * pointer is tested before anything reads through it, and nothing is written.
 *
 * These are the steps that run for every pointer of a load. They end in a call of fence.c for
 * whatever is rare, and so need no stack frame. */
#ifndef UMNEST_SRC_FENCE_H
#define UMNEST_SRC_FENCE_H

#include "clone/walker.h"

/* These make a failure the walk's, and return false. */
bool umi_fence_refuse(um_walk *walk, const char *problem) __attribute__((cold));
bool umi_fence_refuse_count(um_walk *walk, int64_t count) __attribute__((cold));

/* umi_fenced_field for a walk that has failed or is not forgetful. */
bool umi_fence_record_field(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                            int64_t first, size_t element_size, size_t alignment);
/* Finishes a macro that has no second step. */
bool umi_fence_end_field(um_walk *walk, um_field_kind_ kind);
/* Adds any target that has passed its tests. */
bool umi_fence_add_target(um_walk *walk, size_t bytes, um_shape *shape, const void *context);

#define UMI_MISALIGNED "is misaligned for its type"

static inline size_t umi_fence_room(const um_walk *walk) {
    return walk->fence.start + walk->fence.bytes - walk->start;
}

static inline bool umi_fenced_field(um_walk *walk, const void *field, um_field_kind_ kind,
                                    int64_t first, size_t element_size, size_t alignment) {
    if (!umi_holds_field(walk->fence.start, walk->fence.bytes, (uintptr_t)field))
        return umi_fence_refuse(walk, "is stored outside the image");
    uintptr_t start = umi_load_pointer(field);
    if (!start)
        return false;
    if (kind >= UM_FIELD_DROP_)
        return umi_fence_refuse(walk, "is dropped or kept, but is not NULL");
    walk->start = start += (size_t)first * element_size;
    if (start - walk->fence.start > walk->fence.bytes)
        return umi_fence_refuse(walk, "is no pointer into the image");
    walk->element_size = element_size;
    walk->misalignment = alignment ? start & (alignment - 1) : 0;
    walk->is_sized = kind == UM_FIELD_SIZED_;
    return kind <= UM_FIELD_SIZED_ || umi_fence_end_field(walk, kind);
}

static inline bool umi_fenced_target(um_walk *walk, int64_t count, um_shape *shape,
                                     const void *context) {
    size_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow((size_t)count, walk->element_size, &bytes) ||
        bytes > umi_fence_room(walk))
        return umi_fence_refuse_count(walk, count);
    if (walk->misalignment && bytes)
        return umi_fence_refuse(walk, UMI_MISALIGNED);
    walk->fence.named_bytes += bytes;
    if (walk->is_hasty && !shape)
        return true;
    if (!walk->is_hasty || shape != walk->recent_shape || count != 1 || !bytes ||
        walk->graph.targets.count == walk->graph.targets.capacity)
        return umi_fence_add_target(walk, bytes, shape, context);
    umi_append_target(walk, 0, bytes, shape, context); /* its object_size says "one object" */
    return true;
}

#endif
