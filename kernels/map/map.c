/* Inserts, additions and searches of many keys in a map, whose widths come from its arena's
 * bookkeeping. */
#include "containers/containers.h"
#include "engine/cpu.h"

static void find_some(void *argument, size_t begin, size_t end) {
    const umi_map_job *job = argument;
    for (size_t i = begin; i < end; i++) {
        uint64_t value = 0;
        bool found = um_map_find(job->map, umi_word_at(job->keys, i, job->key_size), &value);
        umi_set_word(job->values, i, job->value_size, value);
        if (job->found)
            job->found[i] = found;
    }
}

/* It refuses as the GPU does, so that a laptop runs the same reserve-and-retry loop. */
static void update_all(const umi_map_job *job) {
    um_map *map = job->map;
    for (size_t i = 0; i < job->count; i++) {
        uint64_t key = umi_word_at(job->keys, i, job->key_size);
        size_t slot = umi_map_probe(map, key, map->probe_limit);
        if (slot == SIZE_MAX)
            map->refused++;
        else
            umi_map_update(map, slot, key,
                           job->values ? umi_word_at(job->values, i, job->value_size) : 1,
                           job->action == UMI_MAP_ADD);
    }
}

static um_status run_on_cpu(const umi_map_job *job) {
    const size_t bytes_per_find = 256; /* copying as many takes as long as a cache miss */
    if (job->action == UMI_MAP_FIND)
        umi_share_out(job->count, job->count * bytes_per_find, find_some, job);
    else
        update_all(job);
    return UM_OK;
}

/* A map stores and compares bits, so reals of the right width serve, but it adds only integers. */
static um_status require_words(const char *name, um_pointee_ pointee, size_t size, bool added) {
    if (pointee == UM_BYTES_ || (added ? pointee : um_pointee_size_(pointee)) == size)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "%s holds %zu-byte %s, but this map takes uint%zu_t there; change its type",
                    name, um_pointee_size_(pointee), umi_pointee_name(pointee), 8 * size);
}

static um_status run(const char *kernel, umi_map_job *job, um_pointee_ key, um_pointee_ value,
                     um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, kernel, stream, UMI_IN_PLACE);
    umi_map_layout layout = {0};
    gate.status = umi_map_layout_of(job->map, &layout);
    job->key_size = layout.key_size;
    job->value_size = layout.value_size;
    job->slot_count = layout.slot_count;
    bool finds = job->action == UMI_MAP_FIND, adds = job->action == UMI_MAP_ADD;
    bool counts = adds && !job->values;
    const char *values = adds ? "amounts" : "values";
    umi_gate_add(&gate, "map", job->map, 1, sizeof(um_map), finds ? UMI_READS : UMI_WRITES);
    umi_gate_add(&gate, "keys", job->keys, job->count, job->key_size, UMI_READS);
    umi_gate_add(&gate, values, job->values, counts ? 0 : job->count, job->value_size,
                 finds ? UMI_WRITES : UMI_READS);
    umi_gate_add(&gate, "found", job->found, job->found ? job->count : 0, sizeof(bool), UMI_WRITES);
    UMI_GATE_CHECK(&gate, require_words("keys", key, job->key_size, false));
    if (!counts)
        UMI_GATE_CHECK(&gate, require_words(values, value, job->value_size, adds));
    gate.has_work = job->count > 0;
    return UMI_RUN(&gate, run_on_cpu(job), umi_map_gpu(&gate.gpu, job));
}

um_status um_map_insert_all_typed_(um_map *map, const void *keys, const void *values, size_t count,
                                   um_stream stream, um_pointee_ key, um_pointee_ value) {
    umi_map_job job = {UMI_MAP_INSERT, map, keys, (void *)values, .count = count};
    return run("um_map_insert_all", &job, key, value, stream);
}

um_status um_map_add_all_typed_(um_map *map, const void *keys, const void *amounts, size_t count,
                                um_stream stream, um_pointee_ key, um_pointee_ amount) {
    umi_map_job job = {UMI_MAP_ADD, map, keys, (void *)amounts, .count = count};
    return run("um_map_add_all", &job, key, amount, stream);
}

um_status um_map_find_all_typed_(const um_map *map, const void *keys, void *values, bool *found,
                                 size_t count, um_stream stream, um_pointee_ key,
                                 um_pointee_ value) {
    umi_map_job job = {UMI_MAP_FIND, (um_map *)map, keys, values, found, .count = count};
    return run("um_map_find_all", &job, key, value, stream);
}

um_status(um_map_insert_all)(um_map *map, const void *keys, const void *values, size_t count,
                             um_stream stream) {
    return um_map_insert_all_typed_(map, keys, values, count, stream, UM_BYTES_, UM_BYTES_);
}

um_status(um_map_add_all)(um_map *map, const void *keys, const void *amounts, size_t count,
                          um_stream stream) {
    return um_map_add_all_typed_(map, keys, amounts, count, stream, UM_BYTES_, UM_BYTES_);
}

um_status(um_map_find_all)(const um_map *map, const void *keys, void *values, bool *found,
                           size_t count, um_stream stream) {
    return um_map_find_all_typed_(map, keys, values, found, count, stream, UM_BYTES_, UM_BYTES_);
}
