/* Finds the pages that the host has written, with two features of Linux 6.7.
 *
 * A userfaultfd in its asynchronous mode write-protects pages, and the kernel lifts that by itself
 * at a page's first write, even one by a system call. PAGEMAP_SCAN lists the pages where it has. */
#include "mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux's own definitions, which older headers lack. */
typedef struct scan_request {
    uint64_t size, flags, start, end, walk_end, stretches, room, max_pages;
    uint64_t inverted, all_of, any_of, returned;
} scan_request;

typedef struct scan_stretch {
    uint64_t start, end, categories;
} scan_stretch;

enum {
    USER_MODE_ONLY = 1, /* which needs no privilege */
    FEATURE_WP_UNPOPULATED = 1 << 13,
    FEATURE_WP_ASYNC = 1 << 15,
    MODE_WP = 2,
    SCAN_PROTECTS = 1,
    SCAN_FAILS_IF_UNWATCHED = 2,
    IS_WRITTEN = 2
};

struct umi_tracker {
    int faults, pagemap, stop;
    pthread_t reader;
    bool reading;
    scan_stretch stretches[512];
};

umi_tracker *umi_tracker_open(void) {
    struct uffdio_api api = {
        UFFD_API, FEATURE_WP_ASYNC | FEATURE_WP_UNPOPULATED | UFFD_FEATURE_EVENT_REMAP, 0};
    umi_tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return NULL;
    tracker->faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);
    tracker->pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    tracker->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (tracker->faults >= 0 && tracker->pagemap >= 0 && tracker->stop >= 0 &&
        ioctl(tracker->faults, UFFDIO_API, &api) == 0)
        return tracker;
    umi_tracker_close(tracker);
    return NULL;
}

void umi_tracker_close(umi_tracker *tracker) {
    const int files[] = {tracker->faults, tracker->pagemap, tracker->stop};
    for (size_t i = 0; i < UMI_COUNT_OF(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    free(tracker);
}

bool umi_tracker_watch(umi_tracker *tracker, void *start, size_t bytes) {
    struct uffdio_register request = {{(uintptr_t)start, bytes}, MODE_WP, 0};
    return ioctl(tracker->faults, UFFDIO_REGISTER, &request) == 0;
}

void umi_tracker_unwatch(umi_tracker *tracker, void *start, size_t bytes) {
    (void)ioctl(tracker->faults, UFFDIO_UNREGISTER,
                &(struct uffdio_range){(uintptr_t)start, bytes});
}

bool umi_tracker_scan(umi_tracker *tracker, char *start, size_t bytes, bool clears,
                      umi_written *report, void *context) {
    scan_request request = {.size = sizeof request,
                            .flags = SCAN_FAILS_IF_UNWATCHED | (clears ? SCAN_PROTECTS : 0),
                            .start = (uintptr_t)start,
                            .end = (uintptr_t)start + bytes,
                            .stretches = (uintptr_t)tracker->stretches,
                            .room = UMI_COUNT_OF(tracker->stretches),
                            .all_of = IS_WRITTEN,
                            .returned = IS_WRITTEN};
    for (; request.start < request.end; request.start = request.walk_end) {
        const int found = ioctl(tracker->pagemap, _IOWR('f', 16, scan_request), &request);
        if (found < 0)
            return false;
        for (const scan_stretch *each = tracker->stretches; each < tracker->stretches + found;
             each++)
            report(context, start + (each->start - (uintptr_t)start), each->end - each->start);
    }
    return true;
}

/* Pages keep their protection through an mremap only if the call reports an event, and it returns
 * only when another thread has read that. This one must sleep meanwhile: the call interrupts every
 * running thread of the process once for each page table that it moves. */
static void *read_events(void *argument) {
    const umi_tracker *tracker = argument;
    struct pollfd files[] = {{tracker->faults, POLLIN, 0}, {tracker->stop, POLLIN, 0}};
    struct uffd_msg event;
    eventfd_t signalled = 0;
    /* Where poll is refused, as at a limit of no open files, this loop spins instead. */
    while (eventfd_read(tracker->stop, &signalled) != 0 && errno == EAGAIN) {
        (void)poll(files, UMI_COUNT_OF(files), -1);
        (void)!read(tracker->faults, &event, sizeof event);
    }
    return NULL;
}

bool umi_tracker_admit_remaps(umi_tracker *tracker) {
    if (!tracker->reading)
        tracker->reading = umi_thread_start(&tracker->reader, read_events, tracker);
    return tracker->reading;
}

void umi_tracker_end_remaps(umi_tracker *tracker) {
    if (!tracker->reading)
        return;
    (void)eventfd_write(tracker->stop, 1);
    pthread_join(tracker->reader, NULL);
    tracker->reading = false;
}
