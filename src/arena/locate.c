/* Tells what any address is, without reading through it. */
#include "state.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static um_status locate_in_arena(um_arena *arena, const void *pointer, umi_location *location) {
    *location = (umi_location){.where = UMI_IN_FREED,
                               .arena = arena,
                               .device = arena->home->device,
                               .device_only = arena->home->one_processor};
    umi_allocation allocation;
    UMI_TRY(umi_arena_lock_anywhere(arena));
    if (umi_allocation_find(arena, pointer, &allocation)) {
        size_t offset = (size_t)((const char *)pointer - allocation.start);
        location->where = offset <= allocation.bytes ? UMI_IN_ARENA : UMI_IN_PADDING;
        location->room = allocation.bytes - umi_min(offset, allocation.bytes);
        location->offset = offset;
        location->role = allocation.role;
        location->tag = allocation.tag ? *allocation.tag : NULL;
    }
    umi_arena_unlock(arena);
    return UM_OK;
}

static bool is_mapped(const void *pointer) {
    unsigned char resident = 0;
    uintptr_t page = (uintptr_t)pointer & ~((uintptr_t)sysconf(_SC_PAGESIZE) - 1);
    return mincore((void *)page, 1, &resident) == 0 || errno != ENOMEM;
}

um_status umi_locate(const void *pointer, umi_location *location) {
    um_arena *arena = umi_arena_holding(pointer);
    if (arena)
        return locate_in_arena(arena, pointer, location);
    if (umi_slab_cache_holds(pointer)) { /* it is as good as gone */
        *location = (umi_location){.where = UMI_IN_NOTHING, .device = -1};
        return UM_OK;
    }
    umi_foreign foreign;
    UMI_TRY(umi_gpu_inspect(pointer, &foreign));
    *location = (umi_location){.where = UMI_IN_SHARED,
                               .device = foreign.device,
                               .room = foreign.room,
                               .offset = foreign.offset};
    const size_t to_region = UMI_REGION - (uintptr_t)pointer % UMI_REGION;
    if (foreign.room != SIZE_MAX && to_region < foreign.room &&
        umi_owner_at((const char *)pointer + to_region)) { /* the spare bytes that align a slab */
        *location = (umi_location){.where = UMI_IN_NOTHING, .device = -1};
    } else if (foreign.kind == UMI_FOREIGN_DEVICE) {
        location->where = UMI_IN_DEVICE;
        location->device_only = !foreign.reachable;
    } else if (foreign.kind == UMI_FOREIGN_HOST || !foreign.reachable) {
        location->where = is_mapped(pointer) ? UMI_IN_HOST : UMI_IN_NOTHING;
    }
    return UM_OK;
}

const char *umi_location_fault(const umi_location *location) {
    static const char *const faults[] = {
        [UMI_IN_FREED] =
            "freed memory; use an allocation only until it is freed or its arena is reset",
        [UMI_IN_PADDING] = "past the end of its allocation; check the arithmetic that made it",
        [UMI_IN_HOST] =
            ("ordinary host memory, which a kernel cannot reach; allocate it in an arena, "
             "or copy it in with um_import or um_clone"),
        [UMI_IN_NOTHING] = "a wild pointer: nothing is mapped there; set it, or make it NULL"};
    return faults[location->where];
}

umi_place_text umi_spell_place(const umi_allocation *allocation, const void *address) {
    const size_t offset = (size_t)((const char *)address - allocation->start);
    umi_place_text place;
    snprintf(place.text, sizeof place.text, "byte %zu%s of %s (%zu bytes at %p)", offset,
             offset < allocation->bytes ? "" : ", past the end,", umi_roles[allocation->role].name,
             allocation->bytes, (void *)allocation->start);
    return place;
}

static const char *describe_outside_arenas(const void *address) {
    const umi_address_entry *entry = umi_address_entry_of(address);
    if (entry && entry->slab)
        return "in no arena, though one that was since reset, trimmed or destroyed had it";
    return is_mapped(address) ? "in no arena, so a kernel can reach it only if it came from CUDA"
                              : "a wild pointer: nothing is mapped there";
}

/* A debugger may have stopped the thread that has the lock, or be calling from that thread. */
const char *um_describe(const void *address) {
    static _Thread_local char sentence[320];
    um_arena *arena = umi_owner_at(address);
    umi_place_text what = {"memory that cannot be looked up during a library call"};
    umi_allocation found;
    if (!arena) {
        const int saved = errno;
        snprintf(sentence, sizeof sentence, "%p is %s", address, describe_outside_arenas(address));
        errno = saved;
        return address ? sentence : "the address is NULL";
    }
    if (umi_arena_lock_soon(arena)) {
        what = umi_allocation_find(arena, address, &found)
                   ? umi_spell_place(&found, address)
                   : (umi_place_text){"freed or unused memory"};
        umi_arena_unlock(arena);
    }
    snprintf(sentence, sizeof sentence, "%p is %s, in %s arena \"%s\", which is on the %s", address,
             what.text, um_memory_name(arena->home->kind), arena->home->name,
             umi_arena_is_on_host(arena) ? "host" : "device");
    return sentence;
}

bool umi_would_be_zeroed(const void *pointer) {
    const um_arena *arena = umi_owner_at(pointer);
    umi_location location;
    return arena && arena->home->direction == UM_DIRECTION_OUTPUT && umi_arena_is_on_host(arena) &&
           umi_locate(pointer, &location) == UM_OK && umi_is_among(location.role, UMI_VALUE_ROLES);
}

um_status umi_require_lasting(const void *pointer, const char *name) {
    if (!umi_would_be_zeroed(pointer))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "%s is in arena \"%s\", which is output-only, so its move would zero these "
                    "bytes; use another arena, or um_write after um_to_device",
                    name, umi_arena_name(umi_owner_at(pointer)));
}
