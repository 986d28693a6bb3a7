/* The CPU reductions for one type. Define NAME(x), ELEMENT, TOTAL, LEAST and MOST first, and
 * ADDEND, the type in which totals are added: an unsigned one lets integers wrap. */

INLINED TOTAL NAME(none)(um_reduction reduction) {
    return reduction == UM_REDUCE_SUM ? 0 : reduction == UM_REDUCE_MIN ? MOST : LEAST;
}

INLINED TOTAL NAME(combine)(um_reduction reduction, TOTAL a, TOTAL b) {
    if (reduction == UM_REDUCE_SUM)
        return (TOTAL)((ADDEND)a + (ADDEND)b);
    return (reduction == UM_REDUCE_MIN ? b < a : b > a) || isnan((double)b) ? b : a;
}

/* The upper half of the lanes joins the lower, until one is left. */
INLINED TOTAL NAME(fold)(um_reduction reduction, TOTAL *lanes, size_t count) {
    for (size_t half = UM_WARP_ / 2; count > 1; half /= 2)
        for (; count > half; count--)
            lanes[count - 1 - half] =
                NAME(combine)(reduction, lanes[count - 1 - half], lanes[count - 1]);
    return lanes[0];
}

INLINED TOTAL NAME(team)(um_reduction reduction, const ELEMENT *start, size_t length) {
    const size_t per_vector = UMI_VECTOR_BYTES / sizeof(ELEMENT);
    size_t head = length <= 2 * UMI_EDGE_LENGTH(sizeof(ELEMENT))
                      ? length
                      : (0 - (uintptr_t)start) % UMI_VECTOR_BYTES / sizeof(ELEMENT);
    size_t tail = length - (length - head) % per_vector;
    size_t count = um_team_lanes_((unsigned)length, UMI_REDUCE_LANE_BYTES / sizeof(ELEMENT));
    TOTAL lanes[UM_WARP_];
    lanes[0] = NAME(none)(reduction);
    for (size_t lane = 1; lane < count; lane++)
        lanes[lane] = lanes[0];
    const size_t last_lane = count - 1; /* a mask too, since the count is a power of two */
    for (size_t i = 0; i < head; i++)
        lanes[i & last_lane] = NAME(combine)(reduction, lanes[i & last_lane], start[i]);
    for (size_t i = 0; tail + i < length; i++)
        lanes[i & last_lane] = NAME(combine)(reduction, lanes[i & last_lane], start[tail + i]);
    for (size_t i = head, lane = 0; i < tail; i += per_vector) {
        TOTAL folded = NAME(combine)(reduction, start[i], start[i + 1]);
        if (per_vector == 4)
            folded = NAME(combine)(reduction, folded,
                                   NAME(combine)(reduction, start[i + 2], start[i + 3]));
        lanes[lane] = NAME(combine)(reduction, lanes[lane], folded);
        lane = (lane + 1) & last_lane;
    }
    return NAME(fold)(reduction, lanes, count);
}

/* Each call has a constant reduction, so each gets a loop of its own. */
static TOTAL NAME(piece)(um_reduction reduction, const ELEMENT *start, size_t length) {
    return reduction == UM_REDUCE_SUM   ? NAME(team)(UM_REDUCE_SUM, start, length)
           : reduction == UM_REDUCE_MIN ? NAME(team)(UM_REDUCE_MIN, start, length)
                                        : NAME(team)(UM_REDUCE_MAX, start, length);
}

static void NAME(pieces)(void *argument, size_t begin, size_t end) {
    const piece_job *job = argument;
    size_t step = um_piece_length_(job->row.length, UMI_REDUCE_PIECE_BYTES / sizeof(ELEMENT));
    for (size_t i = begin; i < end; i++)
        ((TOTAL *)job->partials)[i] =
            NAME(piece)(job->reduction, (const ELEMENT *)job->row.start + i * step,
                        umi_min(step, job->row.length - i * step));
}

/* Not inlined, so that short rows do not pay for its stack. */
__attribute__((noinline)) static TOTAL NAME(long_row)(um_reduction reduction, um_row_ row) {
    size_t step = um_piece_length_(row.length, UMI_REDUCE_PIECE_BYTES / sizeof(ELEMENT));
    size_t pieces = (row.length - 1) / step + 1;
    size_t threads = umi_threads_for(row.length * sizeof(ELEMENT));
    TOTAL partials[UM_MOST_PIECES_];
    umi_parallel(threads, pieces, umi_even_grain(pieces, threads), NAME(pieces),
                 &(piece_job){reduction, row, partials});
    for (size_t i = UM_WARP_; i < pieces; i++)
        partials[i % UM_WARP_] = NAME(combine)(reduction, partials[i % UM_WARP_], partials[i]);
    return NAME(fold)(reduction, partials, umi_min(pieces, UM_WARP_));
}

static void NAME(reduce)(const void *argument, size_t number, um_row_ row) {
    const reduce_job *job = argument;
    TOTAL result = row.length > UMI_REDUCE_PIECE_BYTES / sizeof(ELEMENT)
                       ? NAME(long_row)(job->reduction, row)
                       : NAME(piece)(job->reduction, (const ELEMENT *)row.start, row.length);
    if (job->reduction == UM_REDUCE_SUM)
        ((TOTAL *)job->results)[number] = result;
    else
        ((ELEMENT *)job->results)[number] = (ELEMENT)result;
}

static void NAME(locate)(const void *argument, size_t number, um_row_ row) {
    const reduce_job *job = argument;
    const ELEMENT *at = (const ELEMENT *)row.start;
    size_t best = 0;
    for (size_t i = 1; i < row.length && !isnan((double)at[best]); i++)
        if ((job->reduction == UM_REDUCE_MIN ? at[i] < at[best] : at[i] > at[best]) ||
            isnan((double)at[i]))
            best = i;
    ((int64_t *)job->results)[number] = row.length ? (int64_t)best : -1;
}

#undef NAME
#undef ELEMENT
#undef TOTAL
#undef ADDEND
#undef LEAST
#undef MOST
