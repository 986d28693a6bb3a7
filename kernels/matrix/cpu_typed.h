/* The CPU matrix arithmetic for one type. Define NAME(x) and ELEMENT first. */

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

#undef NAME
#undef ELEMENT
