/* A vector's elements are one allocation, which grows in place where it can. */
#include "storage.h"

#include <assert.h>
#include <umnest/vector.h>

static um_status grow(um_arena *arena, um_vector *vector, umi_allocation *data, size_t needed,
                      size_t capacity) {
    umi_growth growth = {vector->element_size, vector->length, needed, capacity};
    UMI_TRY(umi_storage_grow(arena, data, &growth));
    vector->data = data->start;
    vector->capacity = growth.capacity;
    return UM_OK;
}

static um_status make_room(um_arena *arena, um_vector *vector, umi_allocation *data,
                           size_t needed) {
    return needed <= vector->capacity
               ? UM_OK
               : grow(arena, vector, data, needed,
                      umi_grown_capacity(vector->capacity, needed, vector->element_size));
}

um_vector *um_vector_create(um_arena *arena, size_t element_size, size_t capacity) {
    umi_trial trial;
    umi_allocation data = {.role = UMI_CONTENTS};
    um_vector *vector = NULL;
    if (umi_check_element_size(element_size) != UM_OK ||
        !(vector = umi_container_start(arena, UMI_VECTOR, sizeof *vector, &trial)))
        return NULL;
    *vector = (um_vector){.element_size = element_size};
    return umi_container_finish(arena, &trial, grow(arena, vector, &data, capacity, capacity));
}

um_status um_vector_reserve(um_arena *arena, um_vector *vector, size_t capacity) {
    umi_allocation data;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, vector, UMI_VECTOR, &data));
    UMI_TRY(umi_report_misuse(&vector->refused, "an element of another size"));
    if (capacity > vector->capacity)
        UMI_TRY(grow(arena, vector, &data, capacity, capacity));
    vector->refused = 0;
    return UM_OK;
}

um_status um_vector_resize(um_arena *arena, um_vector *vector, size_t length) {
    umi_allocation data;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, vector, UMI_VECTOR, &data));
    const size_t before = vector->length, size = vector->element_size;
    UMI_TRY(make_room(arena, vector, &data, length));
    if (length > before)
        umi_zero(data.start + before * size, (length - before) * size);
    vector->length = length;
    return UM_OK;
}

static inline um_status append(um_vector *vector, const void *element) {
    size_t length = vector->length;
    assert(length < vector->capacity);
    umi_put_element(vector->data, length, element, vector->element_size);
    vector->length = length + 1; /* last, since the element may be the length itself */
    return UM_OK;
}

/* Out of line, so that the usual push has no registers to save. */
__attribute__((noinline)) static um_status push_with_care(um_arena *arena, um_vector *vector,
                                                          const void *element, um_pointee_ pointee,
                                                          size_t extent) {
    umi_allocation data;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_container_find(arena, vector, UMI_VECTOR, &data));
    UMI_TRY(umi_check_element(element, pointee, extent, vector->element_size));
    const void *old = vector->data;
    UMI_TRY(make_room(arena, vector, &data, vector->length + 1));
    return append(vector,
                  umi_follow_move(element, old, vector->length * vector->element_size, data.start));
}

um_status um_vector_push_typed_(um_arena *arena, um_vector *vector, const void *element,
                                um_pointee_ pointee, size_t extent) {
    if (!umi_has_mark(arena, vector, sizeof *vector, UMI_VECTOR) ||
        vector->length >= vector->capacity ||
        !umi_element_suits(element, pointee, extent, vector->element_size))
        return push_with_care(arena, vector, element, pointee, extent);
    return append(vector, element);
}

um_status(um_vector_push)(um_arena *arena, um_vector *vector, const void *element) {
    return um_vector_push_typed_(arena, vector, element, UM_BYTES_, SIZE_MAX);
}
