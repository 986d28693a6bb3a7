/* The parts of an arena. Each is written by the file that its comment names, and the files build on
 * each other in the order of the declarations below.
 *
 * Locks are taken in this order: a side lock, the allocation lock, then a thread cache's or a
 * global one. Whoever has the registry's lock waits only briefly for an allocation lock. */
#ifndef UMNEST_ARENA_STATE_H
#define UMNEST_ARENA_STATE_H

#include "arena/arena.h"

#include <assert.h>
#include <pthread.h>
#include <sys/queue.h>
#include <time.h>

/* Where an arena's data is. A move works in LEAVING or RETURNING, and the arena stays there only if
 * the move failed and could not be undone either. */
typedef enum umi_side {
    UMI_ON_HOST,
    UMI_LEAVING, /* the host's copy is the true one, but the slabs may be out of its reach */
    UMI_ON_DEVICE,
    UMI_RETURNING, /* the device's copy is the true one, but the slabs may be out of its reach */
    UMI_SHOWN      /* the same, and the host may read all of it */
} umi_side;

/* side.c: a readers-writer lock, which uses share and a move has to itself. */
typedef struct umi_side_lock {
    _Atomic umi_side side;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    size_t users, waiting_users;
    atomic_size_t waiting_moves;
    uint64_t moves_ended;
    bool moving;
} umi_side_lock;

/* streams.c: what work on the device must wait for, and what a return must. */
typedef struct umi_streams {
    umi_event arrival;
    atomic_bool arrived;        /* that event is known to have happened */
    atomic_bool return_started; /* the copies to the host are queued, and nothing wrote since */
    atomic_bool several;        /* work on other streams than the first may use the arena */
    atomic_bool has_later_work; /* the library has queued some since the arrival */
    um_stream first;            /* since the data was last on the host */
    pthread_t first_thread;
    umi_launch_errors earlier_errors; /* that thread's, from before the move */
} umi_streams;

/* ownership.c */
typedef struct umi_holdings {
    pthread_mutex_t lock;
    _Atomic uint64_t generation;
    size_t record_bytes;
    atomic_size_t exports;           /* it rises only inside a use */
    UMI_ARRAY_OF(void *) late_frees; /* redirected frees that came while it was on the device */
} umi_holdings;

/* kernel_notes.c */
typedef struct umi_kernel_notes {
    void *_Atomic alarm; /* NULL until a kernel needs it; then pinned memory, or `host_alarm` */
    const char *_Atomic host_alarm;
    umi_leads leads; /* under the allocation lock; a return forgets them */
} umi_kernel_notes;

/* stats.c: the moves so far, to the device and to the host, under the side lock. */
typedef struct umi_move_log {
    pid_t printer;  /* the process that will print it; 0 without UMNEST_STATS */
    uint64_t began; /* the latest move */
    struct umi_move_totals {
        _Atomic uint64_t moves, nanoseconds, bytes; /* those that a GPU would have needed */
    } out, back;
} umi_move_log;

struct um_arena {
    _Atomic uint64_t host_generation; /* first, where umi_arena_generation reads it */
    umi_memory *memory;
    const umi_home *home;
    umi_allocator *allocator; /* its calls need the allocation lock */
    bool strict;
    umi_holdings holdings;
    umi_side_lock side_lock;
    umi_streams streams;
    umi_kernel_notes kernel_notes;
    umi_move_log log;
    SLIST_ENTRY(um_arena) guarded;   /* strict.c */
    bool is_guarded;                 /* strict.c */
    umi_ranges returned;             /* move.c: what a return copies */
    bool has_left;                   /* move.c: it has begun a departure */
    bool has_results;                /* move.c: it has been on the device since its last reset */
    LIST_ENTRY(um_arena) registered; /* registry.c */
    uint64_t earlier_endings;        /* registry.c: of other arenas, before it was made */
    atomic_bool serves_malloc;       /* registry.c: some thread has been redirected to it */
    bool is_lost;                    /* registry.c: it has a GPU, and this is a forked child */
    atomic_size_t pins;              /* lifetime.c: one is the user's, until um_arena_destroy */
};

_Static_assert(offsetof(um_arena, home) == 16 && offsetof(umi_home, kind) == 0 &&
                   offsetof(umi_home, device) == 8 && offsetof(umi_home, name) == 18,
               "tools/gdb/umnest-gdb.py reads these");

static inline umi_side umi_side_of(const um_arena *arena) {
    return atomic_load_explicit(&arena->side_lock.side, memory_order_acquire);
}

static inline void umi_publish_generation(um_arena *arena) {
    arena->host_generation = umi_side_of(arena) == UMI_ON_HOST ? arena->holdings.generation : 0;
}

static inline bool umi_is_ready_for_kernels(const um_arena *arena) {
    return umi_side_of(arena) == UMI_ON_DEVICE && !arena->streams.return_started;
}

static inline um_status umi_require_arena(const um_arena *arena) {
    if (!arena)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the arena is NULL; check that um_arena_create succeeded");
    if (arena->is_lost)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "arena \"%s\" has a GPU, which a forked child cannot use; give the child a "
                        "host arena",
                        arena->home->name);
    return UM_OK;
}

static inline struct timespec umi_deadline(long milliseconds) {
    const long second = 1000000000;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const long nanoseconds = now.tv_nsec + milliseconds * 1000000;
    return (struct timespec){now.tv_sec + nanoseconds / second, nanoseconds % second};
}

/* Each of these lasts until its block ends: the allocation lock on either side, the arena's device
 * as the current one, and a range in a profile. The second returns its failure. */
#define UMI_LOCK(arena)                                                                            \
    pthread_mutex_lock(&(arena)->holdings.lock);                                                   \
    UMI_SCOPED(umi_unlock_scoped) um_arena *const locked = (arena)
#define UMI_OPEN_GPU(arena)                                                                        \
    UMI_SCOPED(umi_gpu_close) umi_gpu_scope scope = {0};                                           \
    UMI_TRY(umi_gpu_open((arena)->home->device, &scope))
#define UMI_TRACE(what, arena, bytes) UMI_TRACE_AS(what, umi_arena_name(arena), bytes)

static inline void umi_free_ranges(umi_ranges *ranges) {
    UMI_FREE_ITEMS(ranges, items);
}

/* Takes the allocation lock, unless it stays taken for 20 ms. */
static inline bool umi_arena_lock_soon(um_arena *arena) {
    const struct timespec until = umi_deadline(20);
    return pthread_mutex_timedlock(&arena->holdings.lock, &until) == 0;
}

/* side.c */
extern _Thread_local umi_use *umi_latest_use;
void umi_side_lock_start(um_arena *arena); /* again in a forked child, to forget other threads */
um_status umi_require_host(const um_arena *arena);
/* Shares the lock of hold->arena, once no move has it, unless the hold does already. */
void umi_side_share(umi_hold *hold);
/* Ends that. True if the arena is shown and this was its last user, who then has the lock alone. */
bool umi_side_unshare(umi_hold *hold);
/* Takes the lock alone, or fails where that could wait for this very thread. */
um_status umi_side_take(um_arena *arena);
/* Unless `hold` is NULL, it shares the lock from that very moment. */
void umi_side_give(um_arena *arena, umi_hold *hold);
/* Needs the lock alone, and to or from the host the allocation lock too. */
void umi_side_set(um_arena *arena, umi_side next);

/* streams.c. All need the side lock, and the first two need it alone. */
void umi_streams_begin(um_arena *arena, um_stream stream);
um_status umi_streams_mark_arrival(um_arena *arena, um_stream stream);
bool umi_streams_is_only(const um_arena *arena, um_stream stream);
/* Puts the stream's later work after the data's arrival. Once that is past, it calls no CUDA. */
um_status umi_streams_follow(um_arena *arena, um_stream stream);
/* The same, for work that a return must wait for. */
um_status umi_streams_join(um_arena *arena, um_stream stream);
/* Waits for the arrival. The arena's device is current. */
um_status umi_streams_await(um_arena *arena);
/* Fails if a launch on this thread has failed since the move, and nobody collected the error. */
um_status umi_streams_check_launches(const um_arena *arena);

/* allocations.c. All need the allocation lock. */
um_status umi_allocation_require_range(um_arena *arena, const void *pointer, size_t bytes,
                                       umi_allocation *allocation);
um_status umi_allocation_require_own(um_arena *arena, const void *pointer,
                                     umi_allocation *allocation);
um_status umi_refuse_pointer(const um_arena *arena, const void *pointer);

/* ownership.c. All need the allocation lock. */
um_status umi_free_pointer(um_arena *arena, void *pointer);
/* For a redirected free, which cannot fail, and so waits for a return or the end of an export. */
void umi_free_when_possible(um_arena *arena, void *pointer);
void umi_late_frees_run(um_arena *arena);
void umi_maps_note_layouts(um_arena *arena);
void umi_records_let_go(um_arena *arena);
/* Frees every allocation, and begins a generation. */
void umi_allocations_clear(um_arena *arena);

/* The same file, for tests, whose harness declares it too: walks all of an arena's bookkeeping, on
 * either side, and names the first rule that it breaks. */
UMI_SHARED um_status umi_arena_verify(um_arena *arena);

/* kernel_notes.c. The first follows a wait, and clears the alarm. */
const char *umi_alarm_take(um_arena *arena); /* the call that raised it, or NULL */
void umi_kernel_notes_destroy(um_arena *arena);

/* stats.c. All do nothing without UMNEST_STATS. With it, a move waits before and after itself, so
 * that its time is its own. */
void umi_log_begin(um_arena *arena, bool waits_for_all, um_stream stream);
void umi_log_end(um_arena *arena, struct umi_move_totals *totals, const umi_ranges *moved,
                 um_stream stream);
void umi_log_print(um_arena *arena); /* only once */

/* registry.c */
um_status umi_registry_add(um_arena *arena);
void umi_registry_end_redirections(um_arena *arena);
void umi_registry_remove(um_arena *arena);
/* For an arena that another thread may be destroying. False if it has ended. */
bool umi_registry_look_up(const um_arena *arena, umi_home *home, bool *is_on_host);

/* locate.c: which byte of what, for people to read. */
typedef struct umi_place_text {
    char text[160];
} umi_place_text;
umi_place_text umi_spell_place(const umi_allocation *allocation, const void *address);

/* audit.c. The host can read the arena. It fails with what it finds, and may print that too. */
um_status umi_audit_arena(um_arena *arena, bool prints);

/* strict.c */
/* Starts or stops watching a strict arena for host accesses. Its slabs stay the same meanwhile. */
void umi_strict_guard(um_arena *arena, bool guarded);
/* umi_memory_exchange, through the guard if there is one. */
um_status umi_strict_exchange(um_arena *arena, const umi_exchange *exchange);

/* move.c. Each is given a hold that shares the lock, and may leave it let go after a failure. */
um_status umi_move_send(umi_hold *hold, bool is_explicit, um_stream stream);
um_status umi_move_show(umi_hold *hold);
um_status umi_move_find_side(umi_hold *hold);
/* Lets go of a hold, unless that is done. The last user of a shown arena puts it back. */
um_status umi_move_let_go(umi_hold *hold);

#endif
