/* The CPU matrix arithmetic for one type. Define NAME(x), ELEMENT and MATRIX first. */

static void NAME(combine)(const void *argument, size_t i, um_row_ row) {
    const matrix_job *job = argument;
    ELEMENT *to = umi_row_start(job->out, i);
    const ELEMENT *left = (const ELEMENT *)row.start;
    const ELEMENT *right = job->b ? umi_row_start(job->b, i) : NULL;
    for (size_t j = 0; j < row.length; j++)
        to[j] = right ? left[j] + right[j] : (ELEMENT)job->factor * left[j];
}

static inline void NAME(add_scaled)(ELEMENT *restrict to, ELEMENT factor,
                                    const ELEMENT *restrict row, size_t width) {
    for (size_t j = 0; j < width; j++)
        to[j] += factor * row[j];
}

/* A band of rows shares each pass over b. */
static void NAME(multiply)(void *argument, size_t begin, size_t end) {
    const matrix_job *job = argument;
    const size_t width = job->b->width;
    for (size_t top = begin; top < end; top += BAND) {
        size_t height = umi_min(BAND, end - top);
        ELEMENT *to[BAND];
        const ELEMENT *left[BAND];
        for (size_t i = 0; i < height; i++) {
            to[i] = memset(umi_row_start(job->out, top + i), 0, width * sizeof(ELEMENT));
            left[i] = umi_row_start(job->a, top + i);
        }
        for (size_t k = 0; k < job->a->width; k++) {
            const ELEMENT *right = umi_row_start(job->b, k);
            for (size_t i = 0; i < height; i++) {
                NAME(add_scaled)(to[i], left[i][k], right, width);
            }
        }
    }
}

static void NAME(pairs)(void *argument, size_t begin, size_t end) {
    const umi_batch *batch = argument;
    const MATRIX *out = batch->out, *a = batch->a, *b = batch->b;
    for (size_t pair = begin; pair < end; pair++) {
        if (!UMI_PAIR_FITS(out[pair], a[pair], b[pair]))
            continue;
        size_t depth = (size_t)a[pair].width, width = (size_t)b[pair].width;
        for (size_t i = 0; width && i < (size_t)a[pair].height; i++) {
            ELEMENT *row = memset(out[pair].elements + i * width, 0, width * sizeof(ELEMENT));
            for (size_t k = 0; k < depth; k++) {
                const ELEMENT *right = b[pair].elements + k * width;
                NAME(add_scaled)(row, a[pair].elements[i * depth + k], right, width);
            }
        }
    }
}

static void NAME(batch)(const umi_batch *batch) {
    const MATRIX *out = batch->out, *a = batch->a, *b = batch->b;
    size_t multiply_adds = 0;
    *batch->first_misfit = -1;
    for (size_t pair = batch->count; pair-- > 0;) {
        if (UMI_PAIR_FITS(out[pair], a[pair], b[pair]))
            multiply_adds += (size_t)a[pair].height * (size_t)a[pair].width * (size_t)b[pair].width;
        else
            *batch->first_misfit = (int64_t)pair;
    }
    size_t threads = umi_threads_for(multiply_adds * sizeof(ELEMENT));
    umi_parallel(threads, batch->count, umi_even_grain(batch->count, threads), NAME(pairs),
                 (void *)batch);
}

#undef NAME
#undef ELEMENT
#undef MATRIX
