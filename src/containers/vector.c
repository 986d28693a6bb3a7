/* A vector's elements are one allocation, which grows in place where it can. */
#include "storage.h"

#include <assert.h>
#include <umnest/vector.h>

um_vector *um_vector_create(um_arena *arena, size_t element_size, size_t capacity) {
    umi_request head = {
        .role = UMI_VECTOR, .bytes = UMI_CONTAINER_BYTES(um_vector), .alignment = 1};
    umi_request data = {.role = UMI_CONTENTS, .alignment = umi_alignment_for(element_size)};
    if (umi_check_element_size(element_size) != UM_OK ||
        umi_bytes(capacity, element_size, &data.bytes) != UM_OK)
        return NULL;
    umi_use use = {0};
    um_vector *vector = umi_use_arena(&use, arena, UMI_NEED_HOST) == UM_OK &&
                                umi_pair_create(arena, &head, &data) == UM_OK
                            ? head.start
                            : NULL;
    if (vector)
        *vector =
            (um_vector){.data = data.start, .capacity = capacity, .element_size = element_size};
    umi_use_end(&use, UM_OK);
    return vector;
}

static um_status grow(um_arena *arena, um_vector *vector, size_t needed, size_t capacity) {
    umi_allocation data;
    UMI_TRY(umi_container_lock(arena, vector, UMI_VECTOR, &data, NULL));
    umi_growth growth = {vector->element_size, vector->length, needed, capacity};
    um_status status = umi_storage_grow(arena, &data, &growth);
    if (status == UM_OK) {
        vector->data = data.start;
        vector->capacity = growth.capacity;
    }
    umi_arena_unlock(arena);
    return status;
}

static um_status make_room(um_arena *arena, um_vector *vector, size_t needed) {
    return needed <= vector->capacity
               ? UM_OK
               : grow(arena, vector, needed,
                      umi_grown_capacity(vector->capacity, needed, vector->element_size));
}

static um_status use_vector(umi_use *use, um_arena *arena, const um_vector *vector) {
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_HOST));
    return umi_container_check(arena, vector, sizeof *vector, UMI_VECTOR);
}

um_status um_vector_reserve(um_arena *arena, um_vector *vector, size_t capacity) {
    umi_use use = {0};
    um_status status = use_vector(&use, arena, vector);
    if (status == UM_OK)
        status = umi_report_misuse(&vector->refused, "an element of another size");
    if (status == UM_OK && capacity > vector->capacity)
        status = grow(arena, vector, capacity, capacity);
    if (status == UM_OK)
        vector->refused = 0;
    return umi_use_end(&use, status);
}

static um_status resize(umi_use *use, um_arena *arena, um_vector *vector, size_t length) {
    UMI_TRY(use_vector(use, arena, vector));
    size_t before = vector->length, size = vector->element_size;
    UMI_TRY(make_room(arena, vector, length));
    if (length > before)
        umi_zero((char *)vector->data + before * size, (length - before) * size);
    vector->length = length;
    return UM_OK;
}

um_status um_vector_resize(um_arena *arena, um_vector *vector, size_t length) {
    umi_use use = {0};
    return umi_use_end(&use, resize(&use, arena, vector, length));
}

static inline void append(um_vector *vector, const void *element) {
    size_t length = vector->length;
    assert(length < vector->capacity);
    umi_put_element(vector->data, length, element, vector->element_size);
    vector->length = length + 1; /* last, since the element may be the length itself */
}

/* Out of line, so that the usual push has no registers to save. */
__attribute__((noinline)) static um_status push_with_care(um_arena *arena, um_vector *vector,
                                                          const void *element, um_pointee_ pointee,
                                                          size_t extent) {
    UMI_TRY(umi_container_check(arena, vector, sizeof *vector, UMI_VECTOR));
    UMI_TRY(umi_check_element(element, pointee, extent, vector->element_size));
    const void *old = vector->data;
    UMI_TRY(make_room(arena, vector, vector->length + 1));
    append(vector,
           umi_follow_move(element, old, vector->length * vector->element_size, vector->data));
    return UM_OK;
}

static inline um_status push(um_arena *arena, um_vector *vector, const void *element,
                             um_pointee_ pointee, size_t extent) {
    if (!umi_has_mark(arena, vector, sizeof *vector, UMI_VECTOR) ||
        vector->length >= vector->capacity ||
        !umi_element_suits(element, pointee, extent, vector->element_size))
        return push_with_care(arena, vector, element, pointee, extent);
    append(vector, element);
    return UM_OK;
}

um_status um_vector_push_typed_(um_arena *arena, um_vector *vector, const void *element,
                                um_pointee_ pointee, size_t extent) {
    return push(arena, vector, element, pointee, extent);
}

um_status(um_vector_push)(um_arena *arena, um_vector *vector, const void *element) {
    return push(arena, vector, element, UM_BYTES_, SIZE_MAX);
}
