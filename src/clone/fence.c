/* What a shape's macros do in a fenced walk, where everything must lie in one range of memory. Each
 * pointer is tested before anything reads through it, and nothing is written. */
#include "clone/walker.h"

#include <inttypes.h>

__attribute__((cold, noinline)) static bool refuse(um_walk *walk, const char *problem) {
    return umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_POINTER, "%s", problem));
}

__attribute__((cold, noinline)) static bool refuse_count(um_walk *walk, int64_t count,
                                                         size_t room) {
    return umi_walk_goes_on(walk,
                            UMI_FAIL(UM_ERROR_POINTER,
                                     "has a count of %" PRId64 ", but there is room for only %zu",
                                     count, room / umi_max(walk->element_size, 1)));
}

static inline size_t room_left(const um_walk *walk) {
    return walk->fence.start + walk->fence.bytes - walk->start;
}

/* With no field to ask, the target itself says how large its objects are. */
static inline bool push_objects(um_walk *walk, size_t bytes, um_shape *shape, const void *context) {
    const size_t size = walk->is_one_object || bytes == walk->element_size ? 0 : walk->element_size;
    if (size >= UMI_ROOT)
        return refuse(walk, "has elements too large for a forgetful walk");
    umi_graph *graph = &walk->graph;
    if (graph->targets.count < graph->targets.capacity && shape == walk->recent_shape)
        umi_append_target(walk, UMI_ROOT, bytes, shape, context);
    else if (!umi_walk_goes_on(walk, umi_add_target(walk, UMI_ROOT, bytes, shape, context)))
        return false;
    graph->targets.items[graph->targets.count - 1].object_size = (uint32_t)size;
    return true;
}

bool umi_fenced_target(um_walk *walk, int64_t count, um_shape *shape, const void *context) {
    size_t bytes = 0;
    if (walk->status != UM_OK)
        return false;
    if (count < 0 || __builtin_mul_overflow((size_t)count, walk->element_size, &bytes) ||
        bytes > room_left(walk))
        return refuse_count(walk, count, room_left(walk));
    if (bytes && walk->is_misaligned)
        return refuse(walk, "is misaligned for its type");
    walk->fence.named_bytes += bytes;
    if (walk->forgetful)
        return !shape || !bytes || push_objects(walk, bytes, shape, context);
    uint32_t field = (uint32_t)walk->graph.fields.count - 1;
    return umi_walk_goes_on(walk, umi_add_target(walk, field, bytes, shape, context));
}

/* The macros that have no second step. */
__attribute__((noinline)) static bool name_uncounted(um_walk *walk, um_field_kind_ kind) {
    const size_t room = room_left(walk);
    uintptr_t end = walk->start;
    if (kind == UM_FIELD_LINK_)
        return walk->is_misaligned && refuse(walk, "is misaligned for its type");
    if (!umi_walk_goes_on(walk, umi_find_string_end(walk, walk->start + room, &end)))
        return false;
    if (end == walk->start + room)
        return refuse(walk, "has no terminating NUL");
    walk->fence.named_bytes += end - walk->start + 1;
    return true;
}

static inline bool read_field(um_walk *walk, const void *field, um_field_kind_ kind, int64_t first,
                              size_t element_size, size_t alignment) {
    if (walk->status != UM_OK)
        return false;
    if (!umi_holds_field(walk->fence.start, walk->fence.bytes, (uintptr_t)field))
        return refuse(walk, "is stored outside the image");
    uintptr_t value = umi_load_pointer(field);
    if (!value)
        return false;
    if (kind == UM_FIELD_DROP_ || kind == UM_FIELD_KEEP_)
        return refuse(walk, "is dropped or kept, but is not NULL");
    walk->start = value + (size_t)first * element_size;
    if (walk->start - walk->fence.start > walk->fence.bytes)
        return refuse(walk, "is no pointer into the image");
    walk->element_size = element_size;
    walk->is_one_object = kind == UM_FIELD_SIZED_;
    walk->is_misaligned = alignment && walk->start & (alignment - 1);
    return kind <= UM_FIELD_SIZED_ || name_uncounted(walk, kind);
}

__attribute__((noinline)) static bool record_and_read_field(um_walk *walk, const void *field,
                                                            const char *text, um_field_kind_ kind,
                                                            int64_t first, size_t element_size,
                                                            size_t alignment) {
    um_status status = umi_record_field(walk, field, text, kind, element_size, alignment);
    if (status == UM_OK && first)
        status = umi_add_origin(&walk->graph, walk->graph.fields.count - 1, first);
    return umi_walk_goes_on(walk, status) &&
           read_field(walk, field, kind, first, element_size, alignment);
}

bool umi_fenced_field(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                      int64_t first, size_t element_size, size_t alignment) {
    return walk->forgetful
               ? read_field(walk, field, kind, first, element_size, alignment)
               : record_and_read_field(walk, field, text, kind, first, element_size, alignment);
}
