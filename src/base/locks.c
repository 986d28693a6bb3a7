#include "base/locks.h"

#include <pthread.h>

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
