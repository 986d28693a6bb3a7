/* The transpose of a matrix with elements of any size. The CPU goes tile by tile, so that both
 * sides stay in the cache. */
#include "engine/cpu.h"

enum { TILE = 32 };

typedef struct transpose_job {
    const um_rows *out, *in;
    size_t tiles_across;
} transpose_job;

static void move_tiles(void *argument, size_t begin, size_t end) {
    const transpose_job *job = argument;
    const size_t size = job->in->element_size;
    for (size_t tile = begin; tile < end; tile++) {
        size_t top = tile / job->tiles_across * TILE, left = tile % job->tiles_across * TILE;
        size_t height = umi_min(TILE, job->in->count - top);
        const char *from[TILE];
        for (size_t i = 0; i < height; i++)
            from[i] = umi_row_start(job->in, top + i);
        for (size_t j = left; j < umi_min(left + TILE, job->in->width); j++) {
            void *to = umi_row_start(job->out, j);
            for (size_t i = 0; i < height; i++)
                umi_put_element(to, top + i, from[i] + j * size, size);
        }
    }
}

static um_status transpose_on_cpu(const um_rows *out, const um_rows *in) {
    const size_t slower_than_a_copy = 4;
    transpose_job job = {out, in, (in->width + TILE - 1) / TILE};
    size_t tiles = (in->count + TILE - 1) / TILE * job.tiles_across;
    umi_share_out(tiles, slower_than_a_copy * in->count * in->width * in->element_size, move_tiles,
                  &job);
    return UM_OK;
}

um_status um_matrix_transpose(um_rows out, um_rows in, um_stream stream) {
    umi_gate gate;
    umi_gate_start(&gate, __func__, stream, UMI_APART);
    umi_gate_add_matrix(&gate, "in", &in, in.count, in.width, &in, UMI_READS);
    umi_gate_add_matrix(&gate, "out", &out, in.width, in.count, &in, UMI_WRITES);
    return UMI_RUN(&gate, transpose_on_cpu(&out, &in), umi_transpose_gpu(&gate.gpu, &out, &in));
}
