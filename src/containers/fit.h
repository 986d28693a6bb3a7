/* Whether the rows behind a table are as long as a call needs them to be. */
#ifndef UMNEST_SRC_FIT_H
#define UMNEST_SRC_FIT_H

#include "containers/visit.h"

/* A table whose rows must have the count and the lengths of a view, which is often its own. The
 * table itself and the lengths have been found large enough. */
typedef struct umi_demand {
    const char *name;
    const um_rows *shape;
    const void *table;
    size_t element_size;
    bool written;
} umi_demand;

/* For the host's calls, which are visiting the table and the lengths: tests every row, and visits
 * it too. *total gets the rows' bytes. */
um_status umi_fit_every_row(umi_visit *visit, const umi_demand *demand, size_t *total);

/* For the gate of kernels. It reads nothing outside arenas. Unless an array's own sizes leave
 * doubt, it looks at a bounded number of rows, and does not wait for the stream. */
UMI_SHARED um_status umi_fit_rows(const umi_demand *demand, um_stream stream);

/* The same for a view's lengths or offsets. With offsets, `width` is the room of the values. */
UMI_SHARED um_status umi_fit_extents(const char *name, const um_rows *rows);

/* The same for an output with a view of its own, whose rows must be as long as the input's. */
UMI_SHARED um_status umi_fit_output(const char *name, const um_rows *out, const um_rows *in,
                                    um_stream stream);

/* For the gate too: fails if the pointer lies in an arena, and is freed or has less than `bytes`.
 * The message lacks its subject. */
UMI_SHARED um_status umi_fit_object(const void *pointer, size_t bytes);

/* Holds the arena of `pointer`, if there is one and it is on the host. Then the gate may read. */
UMI_SHARED bool umi_hold_if_at_hand(const void *pointer, umi_hold *hold);

/* The gate looks at this many items, spread from the first to the last. Each costs about 50 ns,
 * and only a call that is about to move an arena pays it. */
enum { UMI_SAMPLES = 32 };

/* The index to look at after this one; `count` after the last. */
static inline size_t umi_next_sample(size_t index, size_t count) {
    return index + 1 == count ? count
                              : umi_min(index + (count + UMI_SAMPLES - 1) / UMI_SAMPLES, count - 1);
}

#endif
