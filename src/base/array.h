/* Growing arrays and plain buffers in ordinary host memory. Large ones ask for huge pages, because
 * faulting them in 4 KiB at a time would cost more than the rest of a clone. So they may not come
 * from malloc, and only the calls here can free them. */
#ifndef UMNEST_SRC_ARRAY_H
#define UMNEST_SRC_ARRAY_H

#include "base/error.h"

/* Not cleared. NULL, with the error set, if there is no memory. */
void *umi_buffer_create(size_t bytes);
/* `bytes` is what it was created with. NULL is ignored. */
void umi_buffer_free(void *buffer, size_t bytes);

/* An array starts zeroed. The macros take its address, and evaluate that more than once. */
#define UMI_ARRAY_OF(T)                                                                            \
    struct {                                                                                       \
        T *items;                                                                                  \
        size_t count, capacity;                                                                    \
    }

typedef UMI_ARRAY_OF(uint32_t) umi_indices;

/* Makes room for one more item. A failure leaves the array as it was. */
#define UMI_MAKE_ROOM(owner, items)                                                                \
    ((owner)->count < (owner)->capacity                                                            \
         ? UM_OK                                                                                   \
         : umi_array_grow(&(owner)->items, &(owner)->capacity, sizeof *(owner)->items))

#define UMI_FREE_ITEMS(owner, items)                                                               \
    umi_buffer_free((owner)->items, (owner)->capacity * sizeof *(owner)->items)

/* Adds an item at the end, or fails. The item is evaluated once the array has grown. */
#define UMI_APPEND(array, ...)                                                                     \
    (UMI_MAKE_ROOM(array, items) == UM_OK                                                          \
         ? ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, UM_OK)               \
         : UM_ERROR_MEMORY)

/* Gives an empty array room for exactly this many. */
#define UMI_RESERVE(array, room)                                                                   \
    ((array)->capacity = (room),                                                                   \
     ((array)->items = umi_buffer_create((array)->capacity * sizeof *(array)->items))              \
         ? UM_OK                                                                                   \
         : UM_ERROR_MEMORY)

/* Prepares for about this many more, if they are few enough for malloc. An array that grew to that
 * size by itself would get a mapping, whose pages must all be cleared. */
#define UMI_EXPECT(array, more)                                                                    \
    umi_array_expect(&(array)->items, &(array)->capacity, sizeof *(array)->items,                  \
                     (array)->count + (more))

/* For the macros. `items` is where the array's pointer is stored. */
um_status umi_array_grow(void *items, size_t *capacity, size_t item_size);
um_status umi_array_expect(void *items, size_t *capacity, size_t item_size, size_t count);

#endif
