/* The table of allocations and mappings. Each is a memory file mapped twice: once for the program,
 * under protection, and once for the double. */
#include "internal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* CUDA promises no page alignment for managed memory, so the double never gives it. */
enum { MANAGED_OFFSET = 256 };

/* A smaller allocation closes its file at once, so that thousands of them can be live. */
enum { LEAST_KEPT = 1 << 20, SPARES = 16 };

static cd_region *regions;

size_t cd_page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool cd_within(const void *inner, size_t inner_bytes, const void *outer, size_t outer_bytes) {
    uintptr_t offset = (uintptr_t)inner - (uintptr_t)outer;
    return offset < outer_bytes && inner_bytes <= outer_bytes - offset;
}

bool cd_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
    return cd_within(a, 0, b, b_bytes) || cd_within(b, 0, a, a_bytes);
}

char *cd_reserve(void *address, size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *start = mmap(address, bytes, PROT_NONE, flags, -1, 0);
    CD_REQUIRE(start != MAP_FAILED, "cannot reserve addresses");
    return start;
}

static char *map_file(void *address, size_t bytes, int protection, int file) {
    void *start = mmap(address, bytes, protection, MAP_SHARED | (address ? MAP_FIXED : 0), file, 0);
    CD_REQUIRE(start != MAP_FAILED, "cannot map a memory file");
    return start;
}

void cd_poison(void *start, size_t bytes) {
    memset(start, CUDA_DOUBLE_POISON,
           bytes < CUDA_DOUBLE_POISON_LIMIT ? bytes : CUDA_DOUBLE_POISON_LIMIT);
}

/* Dropped files serve again, since the failure sweeps would spend most of their time on the
 * system's fresh pages. That ends at a fork, after which another process may have a file mapped. */
static struct spare {
    int file;
    size_t bytes; /* 0 for none */
} spares[SPARES];
static atomic_bool has_forked;

static void note_fork(void) {
    has_forked = true;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(note_fork, NULL, NULL);
}

static int take_file(size_t bytes) {
    for (size_t i = 0; i < SPARES && !has_forked; i++)
        if (spares[i].bytes == bytes) {
            spares[i].bytes = 0;
            return spares[i].file;
        }
    const int file = memfd_create("cuda_double", MFD_CLOEXEC);
    CD_REQUIRE(file >= 0 && ftruncate(file, (off_t)bytes) == 0, "cannot make a memory file");
    return file;
}

/* Writing to the file costs half as much as faulting in a mapping of it. */
int cd_new_backing(size_t bytes) {
    static char poison[64 << 10];
    if (!poison[0])
        cd_poison(poison, sizeof poison);
    const int file = take_file(bytes);
    for (size_t at = 0; at < bytes && at < CUDA_DOUBLE_POISON_LIMIT; at += sizeof poison) {
        const size_t part = bytes - at < sizeof poison ? bytes - at : sizeof poison;
        CD_REQUIRE(pwrite(file, poison, part, (off_t)at) == (ssize_t)part, "out of memory");
    }
    return file;
}

void cd_drop_backing(int file, size_t bytes) {
    static size_t turn;
    if (bytes > CUDA_DOUBLE_POISON_LIMIT && !has_forked) /* the rest must read as a new file does */
        CD_REQUIRE(ftruncate(file, CUDA_DOUBLE_POISON_LIMIT) == 0 &&
                       ftruncate(file, (off_t)bytes) == 0,
                   "cannot empty a memory file");
    struct spare *place = &spares[turn++ % SPARES];
    if (place->bytes)
        close(place->file);
    *place = (struct spare){file, bytes};
}

cd_region *cd_region_map(cd_region region, int backing) {
    cd_region *added = cd_zalloc(1, sizeof *added);
    *added = region;
    added->id = cd_new_id();
    added->device = cd_this_thread()->device;
    map_file(region.first_page, region.page_bytes, PROT_NONE, backing);
    added->alias = map_file(NULL, region.page_bytes, PROT_READ | PROT_WRITE, backing);
    added->next = regions;
    regions = added;
    return added;
}

void cd_region_adopt(char *start, size_t bytes) {
    cd_region *added = cd_zalloc(1, sizeof *added);
    *added = (cd_region){.next = regions,
                         .kind = CD_REGISTERED,
                         .id = cd_new_id(),
                         .device = cd_this_thread()->device,
                         .start = start,
                         .bytes = bytes,
                         .first_page = start,
                         .page_bytes = bytes,
                         .alias = start,
                         .place = {CUDA_DOUBLE_HOST, 0}};
    regions = added;
}

cd_region *cd_region_allocate(cd_region_kind kind, size_t bytes, cuda_double_place place) {
    size_t page = cd_page_size(), offset = kind == CD_MANAGED ? MANAGED_OFFSET : 0;
    size_t pages = (offset + bytes + page - 1) / page;
    char *first_page = cd_reserve(NULL, (pages + 1) * page); /* the last page catches overruns */
    int backing = cd_new_backing(pages * page);
    cd_region *region = cd_region_map((cd_region){.kind = kind,
                                                  .start = first_page + offset,
                                                  .bytes = bytes,
                                                  .first_page = first_page,
                                                  .page_bytes = pages * page,
                                                  .place = place},
                                      backing);
    region->keeps_backing = region->page_bytes >= LEAST_KEPT;
    region->backing = backing;
    if (!region->keeps_backing)
        close(backing);
    if (kind == CD_MANAGED)
        region->pages = cd_zalloc(pages, sizeof *region->pages);
    return region;
}

void cd_region_destroy(cd_region *region) {
    cd_region **link = &regions;
    while (*link != region)
        link = &(*link)->next;
    *link = region->next;
    size_t page = cd_page_size();
    if (region->kind == CD_MAPPING || region->is_in_padding)
        cd_reserve(region->first_page, region->page_bytes);
    else if (region->kind != CD_REGISTERED)
        munmap(region->first_page, region->page_bytes + page);
    if (region->kind != CD_REGISTERED)
        munmap(region->alias, region->page_bytes);
    if (region->keeps_backing)
        cd_drop_backing(region->backing, region->page_bytes);
    if (cd_takes_device_memory(region->kind, region->place))
        cd_refund(region->place, region->bytes);
    for (size_t i = 0; region->pages && i < region->page_bytes / page; i++)
        cd_free_page(&region->pages[i]);
    free(region->pages);
    free(region);
}

cd_region *cd_regions(void) {
    return regions;
}

cd_region *cd_region_at(const void *address) {
    cd_region *region = regions;
    while (region && !cd_within(address, 1, region->start, region->bytes))
        region = region->next;
    return region;
}

void *cd_alias(const void *address) {
    const cd_region *region = cd_region_at(address);
    return region ? region->alias + ((const char *)address - region->first_page) : (void *)address;
}
