/* The host arrays that describe a structure. Large ones ask for huge pages: faulting them in 4 KiB
 * at a time would cost more than the rest of a clone. */
#ifndef UMNEST_SRC_TABLES_H
#define UMNEST_SRC_TABLES_H

#include "base/error.h"

/* Not cleared. NULL, with the error set, if there is no memory. */
void *umi_table_create(size_t bytes);
/* `bytes` is what it was created with. NULL is ignored. */
void umi_table_free(void *table, size_t bytes);

/* Enlarges the table whose pointer is stored at `items`. */
um_status umi_table_grow(void *items, size_t *capacity, size_t item_size);
/* The same ahead of time, for `count` items, if they are few enough for malloc. A list that grew
 * to that size by itself would get a mapping, whose pages must all be cleared. */
um_status umi_table_expect(void *items, size_t *capacity, size_t item_size, size_t count);

#define UMI_LIST_OF(T)                                                                             \
    struct {                                                                                       \
        T *items;                                                                                  \
        size_t count, capacity;                                                                    \
    }

/* Makes room for one more item. */
#define UMI_LIST_EXTEND(list)                                                                      \
    ((list).count < (list).capacity                                                                \
         ? UM_OK                                                                                   \
         : umi_table_grow(&(list).items, &(list).capacity, sizeof *(list).items))

/* Prepares for about this many more. */
#define UMI_LIST_EXPECT(list, more)                                                                \
    umi_table_expect(&(list).items, &(list).capacity, sizeof *(list).items, (list).count + (more))

/* Gives an empty list room for exactly this many. */
#define UMI_LIST_RESERVE(list, room)                                                               \
    ((list).capacity = (room),                                                                     \
     ((list).items = umi_table_create((list).capacity * sizeof *(list).items)) ? UM_OK             \
                                                                               : UM_ERROR_MEMORY)

#define UMI_LIST_FREE(list) umi_table_free((list).items, (list).capacity * sizeof *(list).items)

typedef UMI_LIST_OF(uint32_t) umi_indices;

#endif
