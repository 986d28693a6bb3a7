/* The mirrored kind for UM_DIRECTION_CHANGES.
 *
 * The device keeps a twin of each backing, which equals the host's pages but for those that are
 * stale: written by the host since they were last sent. A departure sends the stale pages that are
 * in use, to both copies. A return compares the two, and gives the host what differs. */
#include "mirror.h"

enum {
    MOST_BLOCKS = 8192,
    CHUNK = UMI_SLAB_UNIT,
    /* A page's first write costs as much as sending a dozen, so a chunk with this much written is
     * cheaper to send whole. Only a few of its pages are tracked, to see when that ends. */
    BUSY_BYTES = CHUNK / 8,
    PROBED_PAGES = 4,
    /* From this length on, a copy engine is faster than a kernel. */
    LONG_RUN = 1 << 20
};

/* The host's window goes on with the tallies of a return, then the page list of a departure. */
typedef struct tracked {
    umi_mirror mirror;
    umi_gpu_windows twin;
    bool twin_matches; /* the data, whenever the arena is on the host */
    size_t scans;
    bool *stale;            /* for each page; the table lies after `written_bytes` */
    size_t written_bytes[]; /* of each chunk, by the last scan */
} tracked;

static size_t blocks_for(size_t pages) {
    return umi_min((pages + UMI_PAGES_PER_BLOCK - 1) / UMI_PAGES_PER_BLOCK, MOST_BLOCKS);
}

static size_t tally_bytes(const umi_backing *backing) {
    return blocks_for(backing->bytes / UMI_PAGE) * sizeof(uint32_t);
}

static um_status acquire(umi_backing *backing) {
    tracked *t = backing->state;
    const size_t list_bytes = backing->bytes / UMI_PAGE * sizeof(uint32_t);
    t->stale = (bool *)(t->written_bytes + backing->bytes / CHUNK);
    UMI_TRY(umi_mirror_build(backing, umi_round_up(tally_bytes(backing) + list_bytes, UMI_REGION)));
    UMI_TRY(umi_gpu_create_windows(&t->twin, backing->device, backing->bytes, UMI_SLAB_UNIT));
    return umi_gpu_map_window(&t->twin, 0);
}

static void release(umi_backing *backing) {
    umi_memory *memory = backing->memory;
    umi_gpu_destroy_windows(&((tracked *)backing->state)->twin);
    umi_mirror_release(backing);
    if (memory->tracker && !memory->backings) {
        umi_tracker_close(memory->tracker);
        memory->tracker = NULL;
    }
}

/* Stale pages */

/* The first page from there on that is stale, or is not; `end` if there is none. */
static size_t next_page(const tracked *t, size_t page, size_t end, bool stale) {
    const bool *found = memchr(t->stale + page, stale, end - page);
    return found ? (size_t)(found - t->stale) : end;
}

static size_t first_page(const umi_range *range) {
    return (size_t)(range->start - range->backing->base) / UMI_PAGE;
}

static size_t end_page(const umi_range *range) {
    return ((size_t)(range->start - range->backing->base) + range->bytes + UMI_PAGE - 1) / UMI_PAGE;
}

static void mark(umi_range range) {
    tracked *t = range.backing->state;
    memset(t->stale + first_page(&range), true, end_page(&range) - first_page(&range));
    t->twin_matches &= range.bytes < range.backing->bytes;
}

/* The host's writes */

static size_t probe_bytes(void) {
    return PROBED_PAGES * (size_t)sysconf(_SC_PAGESIZE);
}

/* The probe wanders, so that one page that is always written cannot keep a chunk busy. */
static size_t probe_offset(size_t scans) {
    return scans * 37 * probe_bytes() % CHUNK;
}

static void note_written(void *context, char *start, size_t bytes) {
    tracked *t = context;
    const size_t first = (size_t)(start - t->mirror.host.base), end = first + bytes;
    memset(t->stale + first / UMI_PAGE, true, bytes / UMI_PAGE);
    for (size_t at = first, count; at < end; at += count) {
        count = umi_min(end - at, CHUNK - at % CHUNK);
        t->written_bytes[at / CHUNK] += count;
    }
}

static bool scan(const umi_backing *backing, size_t first, size_t bytes, bool clears) {
    tracked *t = backing->state;
    return umi_tracker_scan(backing->memory->tracker, t->mirror.host.base + first, bytes, clears,
                            note_written, t);
}

/* If so, the chunk has been scanned. Its pages are not cleared, and so count as written again. */
static bool stays_busy(const umi_backing *backing, size_t first, size_t probe) {
    size_t *written = &((tracked *)backing->state)->written_bytes[first / CHUNK];
    const bool was_busy = *written >= BUSY_BYTES;
    *written = 0;
    if (was_busy && scan(backing, first + probe, probe_bytes(), false) && *written &&
        scan(backing, first, CHUNK, false) && *written >= BUSY_BYTES)
        return true;
    *written = 0;
    return false;
}

/* Clears all pages but those of busy chunks, of which it clears the next probe. */
static bool scan_chunks(const umi_backing *backing) {
    tracked *t = backing->state;
    const size_t probe = probe_offset(t->scans), next_probe = probe_offset(++t->scans);
    size_t cleared = 0;
    for (size_t at = 0; at < backing->bytes; at += CHUNK) {
        if (!stays_busy(backing, at, probe))
            continue;
        if (!scan(backing, cleared, at - cleared, true) ||
            !scan(backing, at + next_probe, probe_bytes(), true))
            return false;
        cleared = at + CHUNK;
    }
    return scan(backing, cleared, backing->bytes - cleared, true);
}

static bool find_written(const umi_backing *backing) {
    tracked *t = backing->state;
    umi_mirror *m = &t->mirror;
    if (!m->watched && backing->memory->tracker)
        m->watched = umi_tracker_watch(backing->memory->tracker, m->host.base, backing->bytes);
    if (m->watched && scan_chunks(backing))
        return true;
    umi_mirror_unwatch(backing);
    memset(t->stale, true, backing->bytes / UMI_PAGE);
    return false;
}

/* To the device */

/* A return compares free pages too, if they lie between used ones. */
static um_status match_twin(umi_backing *backing, um_stream stream) {
    tracked *t = backing->state;
    const umi_range whole = umi_whole(backing);
    if (t->twin_matches)
        return UM_OK;
    mark(whole);
    UMI_TRY(umi_gpu_start_zeroing(umi_mirror_device_copy(&whole), whole.bytes, stream));
    UMI_TRY(umi_gpu_start_zeroing(t->twin.start, whole.bytes, stream));
    t->twin_matches = true;
    return UM_OK;
}

static um_status take_stale(const umi_range *used, umi_ranges *stale) {
    tracked *t = used->backing->state;
    const size_t end = end_page(used);
    for (size_t page = next_page(t, first_page(used), end, true), next; page < end;
         page = next_page(t, next, end, true)) {
        next = next_page(t, page, end, false);
        memset(t->stale + page, false, next - page);
        UMI_TRY(umi_ranges_add(stale,
                               (umi_range){used->backing, used->backing->base + page * UMI_PAGE,
                                           (next - page) * UMI_PAGE},
                               0));
    }
    return UM_OK;
}

static um_status select_stale(umi_memory *memory, umi_ranges *ranges, um_stream stream) {
    bool all_tracked = true;
    UMI_TRY(umi_mirrors_lend(memory, false));
    if (!memory->tracker && memory->backings)
        memory->tracker = umi_tracker_open();
    UMI_EACH_BACKING (memory, each) {
        UMI_TRY(match_twin(each, stream));
        all_tracked &= find_written(each);
    }
    if (!all_tracked)
        umi_hint_ignored(memory, "the system does not track the host's writes, which takes Linux "
                                 "6.7 and leave to use userfaultfd, so a move sent everything");
    umi_ranges used = *ranges;
    um_status status = UM_OK;
    *ranges = (umi_ranges){0};
    for (size_t i = 0; i < used.count && status == UM_OK; i++)
        status = take_stale(&used.items[i], ranges);
    UMI_FREE_ITEMS(&used, items);
    return status;
}

static um_status launch(umi_gpu_kernel kernel, umi_backing *backing, size_t first, size_t count,
                        um_stream stream) {
    const tracked *t = backing->state;
    const size_t offset = first * UMI_PAGE;
    char *list = t->mirror.host_as_seen + backing->bytes +
                 (kernel == UMI_FETCH_PAGES ? tally_bytes(backing) : 0);
    const umi_gpu_pages pages = {
        umi_mirror_device_copy(&(umi_range){backing, backing->base + offset, 0}),
        t->twin.start + offset, t->mirror.host_as_seen + offset, (uint32_t *)(void *)list, count};
    return umi_gpu_launch(kernel, umi_max(blocks_for(count), 1), pages, stream);
}

/* The kernel is launched even for no pages. A GPU that cannot run it must fail the departure, since
 * the data could never return. */
static um_status send_runs(const umi_range *runs, const umi_range *end, um_stream stream) {
    umi_backing *backing = runs->backing;
    const tracked *t = backing->state;
    uint32_t *list = (void *)(t->mirror.host.base + backing->bytes + tally_bytes(backing));
    size_t listed = 0;
    for (const umi_range *run = runs; run < end; run++) {
        char *data = umi_mirror_device_copy(run);
        if (run->bytes < LONG_RUN) {
            for (size_t page = first_page(run); page < end_page(run); page++)
                list[listed++] = (uint32_t)page;
            continue;
        }
        UMI_TRY(umi_gpu_start_copy(data, umi_mirror_host_copy(run), run->bytes, stream));
        UMI_TRY(umi_gpu_start_copy(t->twin.start + (run->start - backing->base), data, run->bytes,
                                   stream));
    }
    return launch(UMI_FETCH_PAGES, backing, 0, listed, stream);
}

/* To the host, and either way */

/* A backing's ranges come together, and in order. */
static um_status copy(const umi_range *ranges, size_t count, umi_towards to, um_stream stream) {
    UMI_TRY(umi_mirrors_lend(ranges->backing->memory, false));
    for (const umi_range *first = ranges, *end = ranges; first < ranges + count; first = end) {
        while (end < ranges + count && end->backing == first->backing)
            end++;
        UMI_TRY(to == UMI_TO_DEVICE ? send_runs(first, end, stream)
                                    : launch(UMI_RETURN_CHANGES, first->backing, first_page(first),
                                             end_page(end - 1) - first_page(first), stream));
    }
    return UM_OK;
}

static size_t collect(umi_memory *memory) {
    size_t pieces = 0;
    UMI_EACH_BACKING (memory, each) {
        const tracked *t = each->state;
        uint32_t *tallies = (void *)(t->mirror.host.base + each->bytes);
        for (size_t i = 0; i < tally_bytes(each) / sizeof *tallies; i++)
            pieces += tallies[i];
        memset(tallies, 0, tally_bytes(each));
    }
    return pieces * UMI_COMPARED_BYTES;
}

const umi_kind umi_mirrored_changes = {.id = UM_MEMORY_MIRRORED,
                                       .charge = UMI_CHARGED_AT_ONCE,
                                       .has_twin = true,
                                       .state_bytes = sizeof(tracked),
                                       .state_per_unit = sizeof(size_t) + CHUNK / UMI_PAGE,
                                       .acquire = acquire,
                                       .release = release,
                                       .copy = copy,
                                       .hand_over = umi_mirrors_hand_over,
                                       .host_copy = umi_mirror_host_copy,
                                       .select = select_stale,
                                       .collect = collect,
                                       .mark = mark};
