/* The rare steps of a fenced walk: see fence.h. */
#include "clone/fence.h"

#include <inttypes.h>

bool umi_fence_refuse(um_walk *walk, const char *problem) {
    return umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_POINTER, "%s", problem));
}

bool umi_fence_refuse_count(um_walk *walk, int64_t count) {
    return umi_walk_goes_on(walk,
                            UMI_FAIL(UM_ERROR_POINTER,
                                     "has a count of %" PRId64 ", but there is room for only %zu",
                                     count, umi_fence_room(walk) / umi_max(walk->element_size, 1)));
}

/* After a failure the object's other fields are still recorded, since its path depends on them. */
bool umi_fence_record_field(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                            int64_t first, size_t element_size, size_t alignment) {
    if (walk->forgetful)
        return false;
    um_status status = umi_record_field(walk, field, text, kind, element_size, alignment);
    if (status == UM_OK && first)
        status = umi_add_origin(&walk->graph, walk->graph.fields.count - 1, first);
    return umi_walk_goes_on(walk, status) &&
           umi_fenced_field(walk, field, kind, first, element_size, alignment);
}

bool umi_fence_end_field(um_walk *walk, um_field_kind_ kind) {
    const uintptr_t limit = walk->start + umi_fence_room(walk);
    uintptr_t end = limit;
    if (kind == UM_FIELD_LINK_)
        return walk->misalignment && umi_fence_refuse(walk, UMI_MISALIGNED);
    if (!umi_walk_goes_on(walk, umi_find_string_end(walk, limit, &end)))
        return false;
    if (end == limit)
        return umi_fence_refuse(walk, "has no terminating NUL");
    walk->fence.named_bytes += end - walk->start + 1;
    return true;
}

/* A forgetful walk has no field to ask later, so the target says how large its objects are. */
static bool push_objects(um_walk *walk, size_t bytes, um_shape *shape, const void *context) {
    const size_t size = walk->is_sized || bytes == walk->element_size ? 0 : walk->element_size;
    umi_graph *graph = &walk->graph;
    if (size >= UMI_ROOT)
        return umi_fence_refuse(walk, "has elements too large for a forgetful walk");
    if (!umi_walk_goes_on(walk, umi_add_target(walk, UMI_ROOT, bytes, shape, context)))
        return false;
    graph->targets.items[graph->targets.count - 1].object_size = (uint32_t)size;
    return true;
}

bool umi_fence_add_target(um_walk *walk, size_t bytes, um_shape *shape, const void *context) {
    if (walk->status != UM_OK)
        return false;
    if (walk->forgetful)
        return !bytes || push_objects(walk, bytes, shape, context);
    uint32_t field = (uint32_t)walk->graph.fields.count - 1;
    return umi_walk_goes_on(walk, umi_add_target(walk, field, bytes, shape, context));
}
