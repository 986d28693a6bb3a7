/* Makes the arrays that imports fill. */
#ifndef UMNEST_SRC_ARRAYS_H
#define UMNEST_SRC_ARRAYS_H

#include <umnest/arrays.h>

/* A matrix or ragged array with the view's sizes; the view's table is not used. A ragged array's
 * table is followed by its lengths. *table is set only on success. The caller holds the arena. */
um_status umi_array_create(um_arena *arena, const um_rows *shape, bool zeroed, void ***table);

#endif
