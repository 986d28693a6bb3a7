/* Shared loops, bulk copies, and the process-wide locks. */
#include "base/base.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_THREADS = 64, /* memory, not cores, limits these loops from here on */
    MOST_CPUS = 8192,  /* Linux's limit */
    CHILDREN = 3,      /* threads start each other, so that the caller need not start them all */
    YIELDS = 2000, /* before a thread sleeps: about as long as the caller works between two loops */
    STACK = 2 << 20, /* the C library keeps a team's stacks for the next, if they are this small */
    BYTES_PER_MEMBER =
        512 << 10 /* a team's threads start once for many loops, so less repays one */
};

typedef struct loop {
    umi_task *task;
    void *job;
    size_t count, grain;
    atomic_size_t next;
} loop;

typedef struct team {
    loop *_Atomic open; /* NULL between loops */
    atomic_uint round;  /* rises with each loop, and at the end */
    atomic_uint busy;   /* helpers that may be in the loop */
    atomic_uint sleepers;
    atomic_bool ends;
    atomic_size_t wanted, hired; /* helpers */
    pthread_t helpers[MOST_THREADS];
    bool has_started[MOST_THREADS];
    size_t depth; /* of umi_team_begin */
    size_t cpus;  /* 0 until it is needed */
    int cancellation;
} team;

static _Thread_local team own_team;
static _Thread_local bool inside_loop;

static size_t allowed_cpus(void) {
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
    return sched_getaffinity(0, sizeof cpus, cpus) == 0 ? (size_t)CPU_COUNT_S(sizeof cpus, cpus)
                                                        : 1;
}

/* Job scripts set this variable to give each rank its share of a machine. */
static size_t threads_granted(void) {
    const char *text = getenv("OMP_NUM_THREADS");
    long granted = text ? strtol(text, NULL, 10) : 0;
    return granted > 0 ? (size_t)granted : SIZE_MAX;
}

size_t umi_threads_for(size_t bytes) {
    if (bytes < 2 * BYTES_PER_MEMBER || inside_loop)
        return 1;
    team *own = &own_team;
    const size_t wanted = bytes / (own->depth ? BYTES_PER_MEMBER : UMI_BYTES_PER_THREAD);
    if (wanted < 2)
        return 1;
    if (!own->depth || !own->cpus)
        own->cpus = umi_min(umi_min(allowed_cpus(), threads_granted()), MOST_THREADS);
    return umi_min(wanted, own->cpus);
}

static void take_turns(loop *shared) {
    bool was_inside = inside_loop;
    inside_loop = true;
    for (size_t begin; (begin = atomic_fetch_add(&shared->next, shared->grain)) < shared->count;)
        shared->task(shared->job, begin, umi_min(begin + shared->grain, shared->count));
    inside_loop = was_inside;
}

/* A new thread inherits the mask of signals. The program's then stay with its own threads, and
 * only a fault, which belongs to the thread that causes it, gets through. */
bool umi_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument) {
    pthread_attr_t attributes;
    sigset_t blocked, before;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    (void)pthread_attr_setstacksize(&attributes, STACK);
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const bool has_started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

/* May return early. */
static void wait_for_change(team *all, atomic_uint *word, unsigned seen) {
    for (int i = 0; i < YIELDS; i++) {
        if (*word != seen)
            return;
        sched_yield();
    }
    all->sleepers++;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    all->sleepers--;
}

static void announce_change(team *all, atomic_uint *word) {
    if (all->sleepers)
        syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void *help(void *argument);

static void start_helpers(team *all, int most) {
    size_t seat = all->hired;
    for (int started = 0; started < most && seat < all->wanted && !all->ends;)
        if (atomic_compare_exchange_weak(&all->hired, &seat, seat + 1)) {
            all->has_started[seat] = umi_thread_start(&all->helpers[seat], help, all);
            started++;
        }
}

static void *help(void *argument) {
    team *all = argument;
    start_helpers(all, CHILDREN);
    for (unsigned round = all->round; !all->ends; round = all->round) {
        all->busy++;
        loop *shared = all->open;
        if (shared) {
            umi_happens_after(&all->open);
            take_turns(shared);
            umi_happens_before(&all->busy);
        }
        if (--all->busy == 0)
            announce_change(all, &all->busy);
        wait_for_change(all, &all->round, round);
    }
    return NULL;
}

static void grow_team(size_t threads, int children) {
    team *own = &own_team;
    if (!own->depth || threads - 1 <= own->wanted)
        return;
    /* A caller that was cancelled would leave the others working on its stack. */
    if (!own->wanted)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &own->cancellation);
    own->wanted = umi_min(threads, MOST_THREADS) - 1;
    start_helpers(own, children);
}

/* The caller has work of its own, so it starts only one. */
void umi_team_grow(size_t threads) {
    grow_team(threads, 1);
}

void umi_team_begin(void) {
    if (own_team.depth++ == 0)
        own_team.cpus = 0;
}

/* A helper has a later seat than the one that started it, so its thread is known in time. */
void umi_team_end(void) {
    team *own = &own_team;
    if (--own->depth || !own->wanted)
        return;
    own->ends = true;
    own->round++;
    announce_change(own, &own->round);
    for (size_t seat = 0; seat < own->hired; seat++)
        if (own->has_started[seat])
            pthread_join(own->helpers[seat], NULL);
    own->wanted = own->hired = 0;
    own->ends = false;
    pthread_setcancelstate(own->cancellation, NULL);
}

void umi_parallel(size_t threads, size_t count, size_t grain, umi_task *task, void *job) {
    assert(threads > 0 && grain > 0 && (threads == 1 || !inside_loop));
    if (count == 0)
        return;
    threads = umi_min(threads, (count - 1) / grain + 1);
    if (threads == 1) {
        task(job, 0, count);
        return;
    }
    team *own = &own_team;
    loop shared = {task, job, count, grain, 0};
    umi_team_begin();
    umi_happens_before(&own->open);
    own->open = &shared;
    own->round++;
    announce_change(own, &own->round);
    grow_team(threads, CHILDREN);
    take_turns(&shared);
    own->open = NULL;
    for (unsigned busy; (busy = own->busy);)
        wait_for_change(own, &own->busy, busy);
    umi_happens_after(&own->busy);
    umi_team_end();
}

typedef struct transfer {
    char *to;
    const char *from;
} transfer;

static void copy_part(void *job, size_t begin, size_t end) {
    const transfer *whole = job;
    memcpy(whole->to + begin, whole->from + begin, end - begin);
}

static void zero_part(void *start, size_t begin, size_t end) {
    memset((char *)start + begin, 0, end - begin);
}

void umi_copy(void *to, const void *from, size_t bytes) {
    if (bytes >= UMI_PARALLEL_BYTES)
        umi_parallel(umi_threads_for(bytes), bytes, UMI_HUGE_PAGE, copy_part,
                     &(transfer){to, from});
    else if (bytes)
        memcpy(to, from, bytes);
}

void umi_zero(void *start, size_t bytes) {
    if (bytes >= UMI_PARALLEL_BYTES)
        umi_parallel(umi_threads_for(bytes), bytes, UMI_HUGE_PAGE, zero_part, start);
    else if (bytes)
        memset(start, 0, bytes);
}

static pthread_mutex_t locks[UMI_GLOBAL_LOCKS];

static void make_locks(void) {
    for (int name = 0; name < UMI_GLOBAL_LOCKS; name++)
        pthread_mutex_init(&locks[name], NULL);
}

/* Taking the locks before a fork could deadlock with the driver's own handlers, so the child makes
 * new ones. The C library withdraws the handler at dlclose. */
static void set_up(void) {
    make_locks();
    (void)pthread_atfork(NULL, NULL, make_locks);
}

void umi_global_lock(umi_global_lock_name name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    pthread_mutex_lock(&locks[name]);
}

void umi_global_unlock(umi_global_lock_name name) {
    pthread_mutex_unlock(&locks[name]);
}
