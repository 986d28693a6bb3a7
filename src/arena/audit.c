/* Looks through an arena, with no shape, for words that hold addresses which no kernel can reach.
 * The process's mappings tell an address from a number, here and for the audit of a walk. */
#include "state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Few allocations are this large, but a sanitizer's shadow is, and it covers many numbers. The
 * smallest is that of AddressSanitizer's gap, which programs that use CUDA leave unprotected. */
#define IMPLAUSIBLE_MAPPING ((size_t)1 << 38)

/* A line starts with "start-end permissions". Addresses that are only reserved have none. */
static um_status read_mappings(umi_mappings *mappings) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return UMI_FAIL(errno == ENOMEM ? UM_ERROR_MEMORY : UM_ERROR_UNAVAILABLE,
                        "an audit needs to read /proc/self/maps: %s", strerror(errno));
    um_status status = UM_OK;
    uintptr_t start = 0, end = 0;
    char may[5];
    while (status == UM_OK &&
           fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s%*[^\n]", &start, &end, may) == 3)
        if (end - start < IMPLAUSIBLE_MAPPING)
            status = UMI_APPEND(mappings,
                                (umi_mapping){start, end, may[2] == 'x', !strncmp(may, "---", 3)});
    fclose(maps);
    return status;
}

static int compare_mapping(const void *address, const void *candidate) {
    const umi_mapping *range = candidate;
    uintptr_t wanted = *(const uintptr_t *)address;
    return (wanted >= range->end) - (wanted < range->start);
}

um_status umi_find_mapping(umi_mappings *mappings, uintptr_t address, const umi_mapping **found) {
    if (!mappings->count)
        UMI_TRY(read_mappings(mappings));
    *found = mappings->count ? bsearch(&address, mappings->items, mappings->count, sizeof **found,
                                       compare_mapping)
                             : NULL;
    return UM_OK;
}

typedef struct search {
    um_arena *arena;
    umi_mappings mappings;
    const um_arena *other; /* the latest that an address led to */
    const char *what_other;
    uintptr_t host_page; /* the latest that CUDA did not know */
    size_t count;
    char first[320];
} search;

/* NULL if a kernel can follow an address from the arena into the other. */
static const char *judge_other_arena(const um_arena *arena, const um_arena *other) {
    const int device = arena->home->device;
    umi_home home;
    bool is_on_host = false;
    if (!umi_registry_look_up(other, &home, &is_on_host))
        return NULL;
    if (device >= 0 && home.device < 0)
        return "an arena whose kind is host";
    if (device >= 0 && home.one_processor && home.device != device)
        return "an arena that is mirrored on another GPU";
    return is_on_host && !umi_arena_is_on_host(arena) ? "an arena that was left on the host" : NULL;
}

/* Leaves *what NULL for a number, and for an address that is good. */
static um_status judge(search *self, uintptr_t value, const char **what) {
    const um_arena *other = umi_owner_at((const void *)value);
    const umi_mapping *found = NULL;
    if (other == self->arena)
        return UM_OK;
    if (other) {
        *what = other == self->other ? self->what_other : judge_other_arena(self->arena, other);
        self->other = other;
        self->what_other = *what;
        return UM_OK;
    }
    const bool is_stale = umi_address_is_stale((const void *)value);
    UMI_TRY(umi_find_mapping(&self->mappings, value, &found));
    if (!is_stale && (!found || found->is_reserved))
        return UM_OK;
    umi_location location = {.where = UMI_IN_HOST};
    if (value / UMI_PAGE != self->host_page)
        UMI_TRY(umi_locate((const void *)value, &location));
    if (!umi_location_fault(&location))
        return UM_OK;
    self->host_page = value / UMI_PAGE;
    *what = is_stale         ? "memory that an arena has given back"
            : found->is_code ? "host code"
                             : "ordinary host memory";
    return UM_OK;
}

static um_status search_allocation(search *self, const umi_allocation *allocation) {
    for (size_t offset = 0; offset + sizeof(void *) <= allocation->bytes;
         offset += sizeof(void *)) {
        uintptr_t value = 0;
        const char *what = NULL;
        memcpy(&value, allocation->start + offset, sizeof value);
        if (value >= UMI_REGION && value < 2 * UMI_MAX_BYTES)
            UMI_TRY(judge(self, value, &what));
        if (what && self->count++ == 0)
            snprintf(self->first, sizeof self->first, "%s has the address of %s (%p)",
                     umi_spell_place(allocation, allocation->start + offset).text, what,
                     (void *)value);
    }
    return UM_OK;
}

um_status umi_audit_arena(um_arena *arena, bool prints) {
    search self = {.arena = arena};
    char finding[640];
    UMI_LOCK(arena);
    umi_caches_pause(arena->allocator);
    const bool zeroes = umi_arena_is_on_host(arena) && umi_arena_awaits_zeroing(arena);
    const umi_role_set roles = UMI_LIVE_ROLES - (zeroes ? UMI_VALUE_ROLES : 0);
    um_status status = UM_OK;
    for (umi_allocation each = {0};
         status == UM_OK && umi_alloc_next(arena->allocator, roles, &each);)
        status = search_allocation(&self, &each);
    umi_caches_resume(arena->allocator);
    UMI_FREE_ITEMS(&self.mappings, items);
    if (status != UM_OK || self.count == 0)
        return status;
    snprintf(finding, sizeof finding,
             "arena \"%s\" holds %zu address%s that a kernel cannot reach: %s. Put what a "
             "kernel follows in the arena, and send it; zero bytes that are not in use",
             arena->home->name, self.count, self.count == 1 ? "" : "es", self.first);
    if (prints)
        fprintf(stderr, "umnest: %s.\n", finding);
    return UMI_FAIL(UM_ERROR_POINTER, "%s", finding);
}
