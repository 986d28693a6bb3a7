/* The CPU's reductions of one type of ELEMENT, in the order of row_order.h. */

INLINED TOTAL TYPED(combine)(um_reduction reduction, TOTAL a, TOTAL b) {
    if (reduction == UM_REDUCE_SUM)
        return (TOTAL)((ADDEND)a + (ADDEND)b);
    return (reduction == UM_REDUCE_MIN ? b < a : b > a) || isnan((double)b) ? b : a;
}

/* The upper half of the lanes joins the lower, until one is left. */
INLINED TOTAL TYPED(fold)(um_reduction reduction, TOTAL *lanes, size_t count) {
    for (size_t half = UM_WARP_ / 2; count > 1; half /= 2)
        for (; count > half; count--)
            lanes[count - 1 - half] =
                TYPED(combine)(reduction, lanes[count - 1 - half], lanes[count - 1]);
    return lanes[0];
}

INLINED TOTAL TYPED(team)(um_reduction reduction, const ELEMENT *start, size_t length) {
    const size_t per_vector = UMI_VECTOR_BYTES / sizeof(ELEMENT);
    size_t head = length <= 2 * UMI_EDGE_LENGTH(sizeof(ELEMENT))
                      ? length
                      : (0 - (uintptr_t)start) % UMI_VECTOR_BYTES / sizeof(ELEMENT);
    size_t tail = length - (length - head) % per_vector;
    size_t count = um_team_lanes_((unsigned)length, UMI_REDUCE_LANE_BYTES / sizeof(ELEMENT));
    TOTAL lanes[UM_WARP_];
    lanes[0] = reduction == UM_REDUCE_SUM ? 0 : (TOTAL) _Generic(*start UMI_NUMBER_TYPES(NONE_OF));
    for (size_t lane = 1; lane < count; lane++)
        lanes[lane] = lanes[0];
    const size_t last_lane = count - 1; /* a mask too, since the count is a power of two */
    for (size_t i = 0; i < head; i++)
        lanes[i & last_lane] = TYPED(combine)(reduction, lanes[i & last_lane], (TOTAL)start[i]);
    for (size_t i = 0; tail + i < length; i++)
        lanes[i & last_lane] =
            TYPED(combine)(reduction, lanes[i & last_lane], (TOTAL)start[tail + i]);
    for (size_t i = head, lane = 0; i < tail; i += per_vector) {
        TOTAL folded = TYPED(combine)(reduction, (TOTAL)start[i], (TOTAL)start[i + 1]);
        if (per_vector == 4)
            folded =
                TYPED(combine)(reduction, folded,
                               TYPED(combine)(reduction, (TOTAL)start[i + 2], (TOTAL)start[i + 3]));
        lanes[lane] = TYPED(combine)(reduction, lanes[lane], folded);
        lane = (lane + 1) & last_lane;
    }
    return TYPED(fold)(reduction, lanes, count);
}

/* Each call has a constant reduction, so each gets a loop of its own. */
static TOTAL TYPED(piece)(um_reduction reduction, const ELEMENT *start, size_t length) {
    return reduction == UM_REDUCE_SUM   ? TYPED(team)(UM_REDUCE_SUM, start, length)
           : reduction == UM_REDUCE_MIN ? TYPED(team)(UM_REDUCE_MIN, start, length)
                                        : TYPED(team)(UM_REDUCE_MAX, start, length);
}

static void TYPED(pieces)(void *argument, size_t begin, size_t end) {
    const reduce_job *job = argument;
    size_t step = um_piece_length_(job->row.length, UMI_REDUCE_PIECE_BYTES / sizeof(ELEMENT));
    for (size_t i = begin; i < end; i++)
        ((TOTAL *)job->results)[i] =
            TYPED(piece)(job->reduction, (const ELEMENT *)job->row.start + i * step,
                         umi_min(step, job->row.length - i * step));
}

/* Not inlined, so that short rows do not pay for its stack. */
__attribute__((noinline)) static TOTAL TYPED(long_row)(um_reduction reduction, um_row_ row) {
    size_t step = um_piece_length_(row.length, UMI_REDUCE_PIECE_BYTES / sizeof(ELEMENT));
    size_t pieces = (row.length - 1) / step + 1;
    TOTAL partials[UM_MOST_PIECES_];
    umi_share_out(pieces, row.length * sizeof(ELEMENT), TYPED(pieces),
                  &(reduce_job){reduction, partials, row});
    for (size_t i = UM_WARP_; i < pieces; i++)
        partials[i % UM_WARP_] = TYPED(combine)(reduction, partials[i % UM_WARP_], partials[i]);
    return TYPED(fold)(reduction, partials, umi_min(pieces, UM_WARP_));
}

static void TYPED(reduce)(const void *argument, size_t number, um_row_ row) {
    const reduce_job *job = argument;
    TOTAL result = row.length > UMI_REDUCE_PIECE_BYTES / sizeof(ELEMENT)
                       ? TYPED(long_row)(job->reduction, row)
                       : TYPED(piece)(job->reduction, (const ELEMENT *)row.start, row.length);
    if (job->reduction == UM_REDUCE_SUM)
        ((TOTAL *)job->results)[number] = result;
    else
        ((ELEMENT *)job->results)[number] = (ELEMENT)result;
}

static void TYPED(locate)(const void *argument, size_t number, um_row_ row) {
    const reduce_job *job = argument;
    const ELEMENT *at = (const ELEMENT *)row.start;
    size_t best = 0;
    for (size_t i = 1; i < row.length && !isnan((double)at[best]); i++)
        if ((job->reduction == UM_REDUCE_MIN ? at[i] < at[best] : at[i] > at[best]) ||
            isnan((double)at[i]))
            best = i;
    ((int64_t *)job->results)[number] = row.length ? (int64_t)best : -1;
}

#undef ELEMENT
