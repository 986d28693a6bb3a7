/* The sort within rows. */
#include "engine/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { INSERTION_LIMIT = 24 };

typedef struct item {
    uint64_t rank;
    int32_t id;
} item;

static void insertion_sort(item *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        item moving = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].rank > moving.rank; at--)
            items[at] = items[at - 1];
        items[at] = moving;
    }
}

/* Stable, which qsort is not. `spare` holds half the items. */
static void merge_sort(item *items, size_t count, item *spare) {
    if (count <= INSERTION_LIMIT) {
        insertion_sort(items, count);
        return;
    }
    size_t half = count / 2;
    merge_sort(items, half, spare);
    merge_sort(items + half, count - half, spare);
    memcpy(spare, items, half * sizeof *items);
    for (size_t left = 0, right = half, out = 0; left < half; out++)
        items[out] =
            right < count && items[right].rank < spare[left].rank ? items[right++] : spare[left++];
}

static umi_sort_code code_for(um_type type) {
    const umi_type_traits traits = umi_traits_of(type);
    const uint64_t sign = traits.size == 4 ? UINT64_C(1) << 31 : UINT64_C(1) << 63;
    if (traits.fraction_bits)
        return (umi_sort_code){sign - 1, (UINT64_C(1) << traits.fraction_bits) - 1};
    return (umi_sort_code){0, traits.is_unsigned ? sign : 0};
}

static void sort_row(const um_rows *keys, size_t row, int32_t *ids, item *items) {
    void *values = umi_row_start(keys, row);
    size_t length = um_row_at_(keys, row).length, size = keys->element_size;
    umi_sort_code code = code_for(keys->type);
    uint64_t sign = UINT64_C(1) << (8 * size - 1), all = sign | (sign - 1);
    for (size_t i = 0; i < length; i++) {
        uint64_t bits = umi_word_at(values, i, size);
        items[i] = (item){((bits ^ sign ^ (bits & sign ? code.flip : 0)) - code.shift) & all,
                          ids ? ids[i] : 0};
    }
    merge_sort(items, length, items + length);
    for (size_t i = 0; i < length; i++) {
        uint64_t bits = (items[i].rank + code.shift) ^ sign;
        umi_set_word(values, i, size, bits ^ (bits & sign ? code.flip : 0));
        if (ids)
            ids[i] = items[i].id;
    }
}

typedef struct sort_job {
    const um_rows *keys, *ids;
    item *items;
    size_t items_per_worker, rows_per_turn;
    atomic_size_t next_row;
} sort_job;

/* The loop is over workers, each with its own items, and they take the rows in turns. */
static void work(void *argument, size_t worker, size_t end) {
    (void)end;
    sort_job *job = argument;
    const size_t count = job->keys->count;
    for (size_t first; (first = atomic_fetch_add(&job->next_row, job->rows_per_turn)) < count;)
        for (size_t row = first; row < umi_min(first + job->rows_per_turn, count); row++)
            sort_row(job->keys, row, job->ids->table ? umi_row_start(job->ids, row) : NULL,
                     job->items + worker * job->items_per_worker);
}

/* All memory is taken first, so that a failure leaves every row as it was. */
static um_status sort_on_cpu(const um_rows *keys, const um_rows *ids) {
    const size_t bytes_per_key = 256; /* copying as many takes as long as sorting one key */
    umi_row_sizes sizes = umi_measure_rows(keys);
    size_t bytes = 0;
    if (sizes.longest < 2)
        return UM_OK;
    UMI_TRY(umi_bytes(sizes.longest, 2 * sizeof(item), &bytes));
    size_t workers = umi_min(sizes.has_cut ? 1 : umi_threads_for(sizes.total * bytes_per_key),
                             (sizes.total + sizes.longest - 1) / sizes.longest);
    sort_job job = {.keys = keys,
                    .ids = ids,
                    .items_per_worker = sizes.longest + sizes.longest / 2,
                    .rows_per_turn = umi_even_grain(keys->count, workers)};
    job.items = malloc(workers * job.items_per_worker * sizeof *job.items);
    if (!job.items)
        return UMI_FAIL_HOST_MEMORY();
    umi_parallel(workers, workers, 1, work, &job);
    free(job.items);
    return UM_OK;
}

um_status um_sort_rows_typed_(um_rows keys, const void *ids, um_stream stream, um_pointee_ in_array,
                              um_pointee_ in_table) {
    const bool flat = in_array != UM_BYTES_;
    umi_gate gate;
    umi_gate_start(&gate, "um_sort_rows", stream, UMI_APART);
    umi_gate_require_numbers(&gate, &keys);
    UMI_GATE_REQUIRE(&gate, !ids || ids != keys.table,
                     "ids is the keys' own %s; pass another, or NULL", flat ? "array" : "table");
    umi_gate_add_rows(&gate, "keys", &keys, UMI_UPDATES);
    UMI_GATE_CHECK(&gate, umi_require_type("ids", flat ? in_array : in_table, UM_TYPE_INT32));
    um_rows view = {0};
    if (ids)
        view = umi_gate_add_rows_like(&gate, "ids", ids, flat, &keys, UM_TYPE_INT32, UMI_UPDATES);
    return UMI_RUN(&gate, sort_on_cpu(&keys, &view),
                   umi_sort_gpu(&gate.gpu, &keys, &view, code_for(keys.type)));
}

um_status(um_sort_rows)(um_rows keys, int32_t *const *ids, um_stream stream) {
    return um_sort_rows_typed_(keys, ids, stream, UM_BYTES_, UM_BYTES_);
}
