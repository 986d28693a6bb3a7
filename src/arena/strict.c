/* Stops a program whose host touches an arena between the moves.
 *
 * A mirror is out of the host's reach then anyway, and the host kind's pages are protected to
 * match. The fault's handler tells such an access from any other, which it passes on. */
#include "state.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* UMI_STRICT_LOCK guards these. */
static SLIST_HEAD(, um_arena) guarded_arenas;
static size_t admitted;
static bool watching;

/* Managed memory without concurrent access raises the second. */
static struct {
    const int number;
    struct sigaction previous;
} signals[] = {{.number = SIGSEGV}, {.number = SIGBUS}};
enum { SIGNALS = sizeof signals / sizeof *signals };

bool umi_arena_is_strict(const um_arena *arena) {
    return arena->strict;
}

/* No lock is taken: the faulting thread may have it, and allocations do not change on the
 * device. */
static _Noreturn void report(um_arena *arena, const char *address) {
    char message[512];
    umi_allocation allocation;
    const umi_place_text place = umi_allocation_find(arena, address, &allocation)
                                     ? umi_spell_place(&allocation, address)
                                     : (umi_place_text){"freed memory"};
    snprintf(message, sizeof message,
             "umnest: the host touched arena \"%s\" while it is on the device: %p is %s. Call "
             "um_to_host first, or use um_read and um_write.\n",
             arena->home->name, (const void *)address, place.text);
    (void)!write(STDERR_FILENO, message, strlen(message));
    abort();
}

static void pass_on(int number, siginfo_t *fault, void *context) {
    struct sigaction *previous = &signals[number == signals[0].number ? 0 : 1].previous;
    struct sigaction action = *previous;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* A real fault recurs on return, and a signal that was sent is raised again. */
        sigaction(number, &action, NULL);
        if (fault->si_code <= 0)
            raise(number);
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        *previous = (struct sigaction){.sa_handler = SIG_DFL};
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&action.sa_mask, number);
    pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, fault, context);
    else
        action.sa_handler(number);
}

static void on_fault(int number, siginfo_t *fault, void *context) {
    um_arena *arena = fault->si_code > 0 ? umi_arena_holding(fault->si_addr) : NULL;
    if (arena && arena->strict && !umi_arena_is_on_host(arena))
        report(arena, fault->si_addr);
    pass_on(number, fault, context);
}

static void watch(void) {
    struct sigaction ours = {.sa_sigaction = on_fault,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; !watching && i < SIGNALS; i++)
        sigaction(signals[i].number, &ours, &signals[i].previous);
    watching = true;
}

/* After dlclose the handler's code is gone. */
__attribute__((destructor)) static void stop_watching(void) {
    struct sigaction present;
    for (size_t i = 0; watching && i < SIGNALS; i++)
        if (sigaction(signals[i].number, NULL, &present) == 0 && present.sa_sigaction == on_fault)
            sigaction(signals[i].number, &signals[i].previous, NULL);
}

/* One that is not guarded may be on the host, where other threads add and remove slabs. */
void umi_strict_guard(um_arena *arena, bool guarded) {
    if (!arena->strict || guarded == arena->is_guarded)
        return;
    UMI_GLOBAL_LOCK(UMI_STRICT_LOCK);
    if (guarded) {
        watch();
        SLIST_INSERT_HEAD(&guarded_arenas, arena, guarded);
    } else {
        SLIST_REMOVE(&guarded_arenas, arena, um_arena, guarded);
    }
    arena->is_guarded = guarded;
    umi_memory_protect(arena->memory, guarded && !admitted);
}

void umi_strict_admit(bool enters) {
    UMI_GLOBAL_LOCK(UMI_STRICT_LOCK);
    if (enters ? admitted++ == 0 : --admitted == 0)
        for (um_arena *each = SLIST_FIRST(&guarded_arenas); each; each = SLIST_NEXT(each, guarded))
            umi_memory_protect(each->memory, !enters);
}

um_status umi_strict_exchange(um_arena *arena, const umi_exchange *exchange) {
    if (!arena->strict || !exchange->on_device || arena->home->device >= 0)
        return umi_memory_exchange(arena->memory, exchange);
    umi_global_lock(UMI_STRICT_LOCK);
    umi_range_protect(exchange->range, false);
    um_status status = umi_memory_exchange(arena->memory, exchange);
    umi_range_protect(exchange->range, !admitted);
    umi_global_unlock(UMI_STRICT_LOCK);
    return status;
}
