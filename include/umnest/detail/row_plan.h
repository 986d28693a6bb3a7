/* What the row engine and the library agree on. Nothing here is public. */
#ifndef UMNEST_DETAIL_ROW_PLAN_H
#define UMNEST_DETAIL_ROW_PLAN_H

#include <umnest/detail/layout.h>

enum {
    UM_WARP_ = 32,
    UM_MOST_BATCHES_ = 4,   /* of 32 rows, in a group */
    UM_MOST_PIECES_ = 4096, /* of one row: one warp joins their results at the end */
    UM_COUNTER_SHARDS_ = 16
};

/* How a row is shared out depends on its length alone, so that its result does too. */

/* The lanes in the team that takes a row, or a piece of one: a power of two. */
UM_ANYWHERE_ unsigned um_team_lanes_(unsigned length, unsigned per_lane) {
    unsigned lanes = UM_WARP_;
    while (lanes > 1 && length <= lanes / 2 * per_lane)
        lanes /= 2;
    return lanes;
}

/* A row's pieces have the shortest length, doubled this many times so that there are not too many.
 */
UM_ANYWHERE_ unsigned um_piece_doublings_(size_t length, size_t shortest) {
    unsigned doublings = 0;
    for (size_t excess = length ? (length - 1) / shortest / UM_MOST_PIECES_ : 0; excess;
         excess /= 2)
        doublings++;
    return doublings;
}

UM_ANYWHERE_ size_t um_piece_length_(size_t length, size_t shortest) {
    return shortest << um_piece_doublings_(length, shortest);
}

/* A piece that waits in the queue. A row's pieces adjoin there. */
typedef struct um_piece_ {
    size_t row;
    unsigned number; /* within the row; UM_MOST_PIECES_ marks an entry that holds nothing */
    unsigned done;   /* in a scan, whether this piece is; else, in piece 0, how many are */
} um_piece_;

/* Atomic operations on one address take turns, and delay all other traffic to that part of the
 * cache. So the blocks are divided among several shards, each in a cache line of its own. */
typedef struct um_counter_shard_ {
    unsigned long long progress; /* blocks that have planned, and in the high half have started */
    unsigned announcement;       /* the queue's length plus one, or that the shard is abandoned */
    unsigned informed_helpers;
    unsigned unused[60];
} um_counter_shard_;

/* They are zero before a launch, and whoever needs one last makes it zero again. */
typedef struct um_queue_counters_ {
    um_counter_shard_ shards[UM_COUNTER_SHARDS_];
    unsigned long long entries;
    unsigned tickets;
    unsigned done[UM_WARP_]; /* of each row, where the queue is implied */
} um_queue_counters_;

typedef struct um_row_plan_ {
    um_rows rows;
    size_t group_rows;   /* the consecutive rows that a warp takes at once */
    size_t row_warps;    /* that take the groups in turn */
    size_t longest_kept; /* a longer row goes into the queue, unless it fits in the spare work */
    unsigned least_spare_work, early_spare_work; /* see spare_work() in row_engine.cuh */
    size_t helper_warps;                         /* that empty the queue; 0 if there is none */
    size_t capacity;                             /* of the queue */
    bool queue_is_implied;                       /* only for up to 32 rows */
    um_queue_counters_ *counters;
    um_piece_ *pieces;
    void *partials; /* a result for each entry of the queue */
    um_alarm_ alarm;
    um_stream stream;
} um_row_plan_;

typedef struct um_row_work_ {
    size_t piece_length; /* the shortest, in elements */
    size_t partial_size; /* a multiple of 4 */
    bool is_scan, is_reduction;
    /* Launches the kernel, and returns its cudaError_t. */
    int (*launch)(const um_row_plan_ *plan, const void *operation);
    const void *operation;
} um_row_work_;

/* What a template of <umnest/rows.cuh> was given. */
typedef struct um_row_call_ {
    const char *name;
    um_rows rows;
    size_t element_size; /* of the template's type */
    um_type type;
    bool writes_rows;
    void *results;
    size_t result_size; /* 0 if there are none */
    um_stream stream;
} um_row_call_;

/* Checks the call as the library's own kernels are checked, sends its arenas, and launches it. */
UM_API um_status um_rows_launch_(const um_row_call_ *call, const um_row_work_ *work);

#endif
