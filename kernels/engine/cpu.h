/* What the CPU versions share: the rows of a view among threads, and elements as their bits. */
#ifndef UMNEST_KERNELS_ENGINE_CPU_H
#define UMNEST_KERNELS_ENGINE_CPU_H

#include "gate.h"

/* Shares `count` items among threads, if the work takes as long as copying enough `bytes`. */
static inline void umi_share_out(size_t count, size_t bytes, umi_task *task, const void *job) {
    const size_t threads = umi_threads_for(bytes);
    umi_parallel(threads, count, umi_even_grain(count, threads), task, (void *)job);
}

typedef struct umi_row_sizes {
    size_t total, longest; /* in elements */
    bool has_cut;          /* then rows may overlap, so one thread must have them all */
} umi_row_sizes;

umi_row_sizes umi_measure_rows(const um_rows *rows);

/* Raises the alarm if a row of `out` has no room for that of `in`. */
void umi_raise_if_shorter(const um_rows *out, const um_rows *in, um_alarm_ alarm);

typedef void umi_row_visitor(const void *job, size_t number, um_row_ row);

/* A row of more bytes is worth threads of its own. */
#define UMI_LONG_ROW_BYTES (16 * UMI_BYTES_PER_THREAD)

/* Visits each row once, and returns UM_OK. If the visitor `splits` long rows among threads itself,
 * the caller visits those after the others. */
um_status umi_visit_rows(const um_rows *rows, bool splits, umi_row_visitor *visit, const void *job);

static inline void *umi_row_start(const um_rows *rows, size_t number) {
    return um_row_at_(rows, number).start;
}

/* These two take elements of 4 or 8 bytes. */
static inline uint64_t umi_word_at(const void *array, size_t index, size_t size) {
    uint32_t narrow;
    uint64_t wide;
    if (size == 4)
        return memcpy(&narrow, (const char *)array + index * 4, 4), narrow;
    return memcpy(&wide, (const char *)array + index * 8, 8), wide;
}

static inline void umi_set_word(void *array, size_t index, size_t size, uint64_t word) {
    const uint32_t narrow = (uint32_t)word;
    umi_put_element(array, index, size == 4 ? (const void *)&narrow : &word, size == 4 ? 4 : 8);
}

/* A file that is included once for each type of ELEMENT names its functions with this. */
#define TYPED(name) UMI_TYPED_NAME(ELEMENT, name)
#define UMI_TYPED_NAME(T, name) UMI_JOINED_NAME(T, name)
#define UMI_JOINED_NAME(T, name) T##_##name

/* to += a[k] * b */
static inline void umi_add_term(um_type type, void *restrict to, const void *restrict a, size_t k,
                                const void *restrict b, size_t width) {
    if (type == UM_TYPE_FLOAT)
        for (size_t j = 0; j < width; j++)
            ((float *)to)[j] += ((const float *)a)[k] * ((const float *)b)[j];
    else
        for (size_t j = 0; j < width; j++)
            ((double *)to)[j] += ((const double *)a)[k] * ((const double *)b)[j];
}

/* matrix/matrix.c: a batch multiplies its large pairs with it too. */
um_status umi_multiply_cpu(const um_rows *out, const um_rows *a, const um_rows *b);

#endif
