/* Shared loops, bulk copies, and the process-wide locks. */
#include "base/base.h"

#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    MOST_THREADS = 64, /* memory, not cores, limits these loops from here on */
    MOST_CPUS = 8192,  /* Linux's limit */
    CHILDREN = 4       /* threads start each other, so that the caller need not start them all */
};

typedef struct loop {
    umi_task *task;
    void *job;
    size_t count, grain;
    atomic_size_t next;
} loop;

typedef struct team {
    loop *shared;
    size_t threads; /* with the one that leads it */
} team;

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
    size_t wanted = umi_min(bytes / UMI_BYTES_PER_THREAD, MOST_THREADS);
    if (wanted < 2 || inside_loop)
        return 1;
    return umi_min(wanted, umi_min(allowed_cpus(), threads_granted()));
}

static void take_turns(loop *shared) {
    bool was_inside = inside_loop;
    inside_loop = true;
    for (size_t begin; (begin = atomic_fetch_add(&shared->next, shared->grain)) < shared->count;)
        shared->task(shared->job, begin, umi_min(begin + shared->grain, shared->count));
    inside_loop = was_inside;
}

/* A new thread inherits this mask. The program's signals then stay with its own threads, and only
 * a fault, which belongs to the thread that causes it, gets through. */
static void block_signals(sigset_t *before) {
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_BLOCK, &blocked, before);
}

static void *lead(void *argument) {
    const team *own = argument;
    pthread_t children[CHILDREN];
    team teams[CHILDREN];
    size_t started = 0;
    sigset_t before;
    block_signals(&before);
    for (size_t left = own->threads - 1; left > 0 && own->shared->next < own->shared->count;
         left -= teams[started++].threads) {
        teams[started] = (team){own->shared, (left - 1) / (CHILDREN - started) + 1};
        if (pthread_create(&children[started], NULL, lead, &teams[started]) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    take_turns(own->shared);
    while (started > 0)
        pthread_join(children[--started], NULL);
    return NULL;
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
    /* A caller cancelled while it waits would leave the others working on its stack. */
    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    lead(&(team){&(loop){task, job, count, grain, 0}, threads});
    pthread_setcancelstate(cancellation, NULL);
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
