/* The CPU's scan of one type of ELEMENT, in the order of row_order.h. */

/* One turn of a team: `sums` holds a vector for each lane, and becomes their inclusive sums on top
 * of `base`. Returns the turn's total. */
static ELEMENT TYPED(turn)(ELEMENT *sums, size_t lanes, ELEMENT base) {
    const size_t per_vector = UMI_VECTOR_BYTES / sizeof *sums;
    ELEMENT through[UM_WARP_];
    for (size_t lane = 0; lane < lanes; lane++) {
        ELEMENT *vector = sums + lane * per_vector;
        for (size_t i = 1; i < per_vector; i++)
            vector[i] += vector[i - 1];
        through[lane] = vector[per_vector - 1];
    }
    for (size_t step = 1; step < lanes; step *= 2)
        for (size_t lane = lanes - 1; lane >= step; lane--)
            through[lane] += through[lane - step];
    for (size_t lane = 0; lane < lanes; lane++) {
        ELEMENT before = base + (lane ? through[lane - 1] : 0);
        for (size_t i = 0; i < per_vector; i++)
            sums[lane * per_vector + i] += before;
    }
    return through[lanes - 1];
}

/* Writes the first `written` sums, and returns the piece's total without the carry. */
static ELEMENT TYPED(piece)(ELEMENT *to, size_t written, const ELEMENT *from, size_t length,
                            ELEMENT carry) {
    const size_t lanes = um_team_lanes_((unsigned)length, UMI_SCAN_LANE_BYTES / sizeof *from);
    const size_t per_turn = lanes * UMI_VECTOR_BYTES / sizeof *from;
    ELEMENT sums[UM_WARP_ * UMI_VECTOR_BYTES / sizeof *from], running = 0;
    size_t skew = (uintptr_t)from % UMI_VECTOR_BYTES / sizeof *from;
    for (size_t done = 0; done < length; skew = 0) {
        size_t taken = umi_min(per_turn - skew, length - done);
        memset(sums, 0, per_turn * sizeof *sums);
        memcpy(sums + skew, from + done, taken * sizeof *sums);
        running += TYPED(turn)(sums, lanes, carry + running);
        if (done < written)
            memcpy(to + done, sums + skew, umi_min(taken, written - done) * sizeof *sums);
        done += taken;
    }
    return running;
}

static ELEMENT TYPED(join)(const ELEMENT *held, size_t pieces) {
    ELEMENT lanes[UM_WARP_];
    size_t count = umi_min(pieces, UM_WARP_);
    memcpy(lanes, held, count * sizeof *lanes);
    for (size_t half = UM_WARP_ / 2; count > 1; half /= 2)
        for (; count > half; count--)
            lanes[count - 1 - half] += lanes[count - 1];
    return pieces ? lanes[0] : 0;
}

static void TYPED(row)(const void *out, size_t number, um_row_ row) {
    const um_row_ to = um_row_at_(out, number);
    const size_t length = umi_min(row.length, to.length);
    const size_t step = um_piece_length_(row.length, UMI_SCAN_PIECE_BYTES / sizeof(ELEMENT));
    if (row.length <= UMI_SCAN_IN_TURN_BYTES / sizeof(ELEMENT)) {
        ELEMENT sum = 0;
        for (size_t i = 0; i < length; i++)
            ((ELEMENT *)to.start)[i] = sum += ((const ELEMENT *)row.start)[i];
        return;
    }
    ELEMENT of_pieces[UM_WARP_], of_stretches[UM_WARP_] = {0};
    for (size_t first = 0, piece = 0; first < length; first += step, piece++) {
        const size_t stretch = piece / UM_WARP_, place = piece % UM_WARP_;
        const ELEMENT near = TYPED(join)(of_pieces, place),
                      far = TYPED(join)(of_stretches, stretch);
        of_pieces[place] = TYPED(piece)((ELEMENT *)to.start + first, length - first,
                                        (const ELEMENT *)row.start + first,
                                        umi_min(step, row.length - first), far + near);
        if (place == UM_WARP_ - 1)
            of_stretches[stretch % UM_WARP_] += near + of_pieces[place];
    }
}

#undef ELEMENT
