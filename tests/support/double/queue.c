/* Deferred work. A wait runs only what CUDA's ordering rules put before the awaited work. */
#include "internal.h"

#include <stdlib.h>

static cd_work *queue, **queue_end = &queue;

const cd_work *cd_pending(void) {
    return queue;
}

uint64_t cd_enqueue(cd_work work) {
    if (cd_capture_takes(&work))
        return 0;
    cd_work *added = cd_zalloc(1, sizeof *added);
    *added = work;
    added->id = cd_new_id();
    *queue_end = added;
    queue_end = &added->next;
    return added->id;
}

static bool must_precede(const cd_work *earlier, const cd_work *later) {
    const cd_stream *a = &earlier->stream, *b = &later->stream;
    return a->id == b->id || earlier->id == later->awaited ||
           (a->device == b->device && a->blocking && b->blocking && (a->legacy || b->legacy));
}

static cd_work *take(cd_work **link) {
    cd_work *work = *link;
    *link = work->next;
    if (!*link)
        queue_end = link;
    return work;
}

static void run(cd_work **link) {
    cd_work *work = take(link);
    if (work->run)
        work->run(work);
    if (work->tally)
        *work->tally += work->bytes;
    free(work);
}

/* The link to the oldest work that must precede `goal`, or else to `goal` itself. */
static cd_work **first_obstacle(const cd_work *goal) {
    cd_work **link = &queue;
    while (*link != goal && !must_precede(*link, goal))
        link = &(*link)->next;
    return link;
}

static void finish(const cd_work *goal) {
    cd_work **link = first_obstacle(goal);
    for (; *link != goal; link = first_obstacle(goal))
        finish(*link);
    run(link);
}

void cd_finish(uint64_t work_id) {
    const cd_work *work = queue;
    while (work && work->id != work_id)
        work = work->next;
    if (work)
        finish(work);
}

void cd_finish_stream(cd_stream stream) {
    /* Only the legacy stream waits for others when it has no work of its own. */
    uint64_t last = stream.legacy ? cd_enqueue((cd_work){.stream = stream}) : 0;
    for (const cd_work *work = queue; work; work = work->next)
        if (work->stream.id == stream.id)
            last = work->id;
    cd_finish(last);
}

static const cd_work *first_on_device(int device) {
    const cd_work *work = queue;
    while (work && work->stream.device != device)
        work = work->next;
    return work;
}

void cd_finish_device(int device) {
    for (const cd_work *work = first_on_device(device); work; work = first_on_device(device))
        cd_finish(work->id);
}

bool cd_work_names(const void *start, size_t bytes) {
    for (const cd_work *work = queue; work; work = work->next)
        if (cd_within(work->target, 1, start, bytes) || cd_within(work->source, 1, start, bytes))
            return true;
    return false;
}

void cd_queue_reset(void) {
    while (queue)
        free(take(&queue));
}
