/* What every call has in common: the lock, counting, planned failures and violations. */
#include "internal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NAMES = 96, MAX_TEXT = 256, FIRST_ID = 0x1000 };

typedef struct {
    struct {
        const char *name;
        size_t count;
    } calls[MAX_NAMES];
    size_t violations;
    char last_violation[MAX_TEXT];
    size_t fail_countdown;
    const char *fail_name;
    cudaError_t fail_error, sticky;
    bool fails_any, fired;
} call_log;

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static call_log record;
static uint64_t generation, last_id = FIRST_ID;
static const char *current_name;
static unsigned current_traits;

int cd_lock(void) {
    pthread_mutex_lock(&mutex);
    if (generation == 0)
        cd_machine_from_environment();
    return 0;
}

void cd_unlock(const void *unused) {
    (void)unused;
    pthread_mutex_unlock(&mutex);
}

void cd_calls_reset(void) {
    generation++;
    record = (call_log){0};
}

const char *cd_call_name(void) {
    return current_name;
}

cd_thread *cd_this_thread(void) {
    static _Thread_local cd_thread thread;
    if (thread.generation != generation)
        thread = (cd_thread){.generation = generation};
    return &thread;
}

/* Ids are never reused, so a stale handle is always recognised. */
uint64_t cd_new_id(void) {
    return ++last_id;
}

void cd_abort(const char *why) {
    fprintf(stderr, "cuda_double: %s\n", why);
    abort();
}

/* Not calloc, which tests wrap to make it fail. */
void *cd_zalloc(size_t count, size_t size) {
    void *memory = reallocarray(NULL, count, size);
    CD_REQUIRE(memory != NULL, "out of memory");
    return memset(memory, 0, count * size);
}

void cd_note_failure(cudaError_t error) {
    if (!(current_traits & CD_DRIVER))
        cd_this_thread()->last_error = error;
}

void cd_note_violation(const char *format, ...) {
    size_t used = (size_t)snprintf(record.last_violation, MAX_TEXT, "%s: ", current_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(record.last_violation + used, MAX_TEXT - used, format, arguments);
    va_end(arguments);
    record.violations++;
}

static bool is_named(const char *symbol, const char *name) {
    size_t length = strlen(name);
    return strncmp(symbol, name, length) == 0 &&
           (symbol[length] == '\0' || strcmp(symbol + length, "_v2") == 0);
}

static void count_call(const char *name) {
    size_t i = 0;
    while (record.calls[i].name && record.calls[i].name != name)
        i++;
    CD_REQUIRE(i + 1 < MAX_NAMES, "too many functions: raise MAX_NAMES");
    record.calls[i].name = name;
    record.calls[i].count++;
}

static cudaError_t planned_failure(const char *name, unsigned traits) {
    if (record.fail_name && is_named(name, record.fail_name)) {
        record.fail_name = NULL;
        record.fired = true;
        return CD_FAIL(record.fail_error);
    }
    bool counted = record.fails_any ? !(traits & CD_OFFLINE) && !is_named(name, "cuCtxPopCurrent")
                                    : traits & CD_FALLIBLE;
    if (counted && record.fail_countdown && --record.fail_countdown == 0) {
        record.fired = true;
        return CD_FAIL(cudaErrorMemoryAllocation);
    }
    return cudaSuccess;
}

static cudaError_t lasting_error(void) {
    if (!cd_machine.has_driver)
        return cudaErrorInsufficientDriver;
    return cd_machine.count == 0 ? cudaErrorNoDevice : record.sticky;
}

cudaError_t cd_enter(const char *name, unsigned traits) {
    cd_lock();
    current_name = name;
    current_traits = traits;
    count_call(name);
    if (cd_inside_kernel())
        return CD_REJECT(cudaErrorNotPermitted, "called inside a kernel");
    bool exposed = cd_machine.count ? traits & (CD_STICKY | CD_CONTEXT) : !(traits & CD_OFFLINE);
    if (exposed && lasting_error())
        return CD_FAIL(lasting_error());
    cudaError_t error = cd_capture_admit_call(name);
    error = error ? error : planned_failure(name, traits);
    return error || !(traits & CD_CONTEXT) ? error : cd_bind_context(cd_this_thread()->device);
}

static cudaError_t last_error(void) {
    return lasting_error() ? lasting_error() : cd_this_thread()->last_error;
}

cudaError_t cudaPeekAtLastError(void) {
    CD_ENTER(CD_OFFLINE);
    return last_error();
}

cudaError_t cudaGetLastError(void) {
    CD_ENTER(CD_OFFLINE);
    cudaError_t error = last_error();
    cd_this_thread()->last_error = cudaSuccess;
    return error;
}

size_t cuda_double_violations(void) {
    CD_LOCK();
    return record.violations;
}

const char *cuda_double_last_violation(void) {
    static _Thread_local char text[MAX_TEXT];
    CD_LOCK();
    return memcpy(text, record.last_violation, MAX_TEXT);
}

size_t cuda_double_calls(const char *name) {
    CD_LOCK();
    size_t count = 0;
    for (size_t i = 0; record.calls[i].name; i++)
        if (!name || is_named(record.calls[i].name, name))
            count += record.calls[i].count;
    return count;
}

void cuda_double_fail_nth(size_t nth) {
    CD_LOCK();
    record.fail_countdown = nth;
    record.fired = record.fired && nth == 0;
    record.fails_any = false;
}

void cuda_double_fail_any(size_t nth) {
    CD_LOCK();
    cuda_double_fail_nth(nth);
    record.fails_any = true;
}

void cuda_double_fail_named(const char *name, cudaError_t error) {
    CD_LOCK();
    record.fail_name = name;
    record.fail_error = error;
    record.fired = false;
}

bool cuda_double_failure_fired(void) {
    CD_LOCK();
    return record.fired;
}

void cuda_double_raise_sticky(cudaError_t error) {
    CD_LOCK();
    record.sticky = error;
    cd_queue_reset();
    cd_show_host_view();
}
