/* What a shape's macros call. Each runs for every pointer of a structure, so it has a short path
 * for the usual case, and leaves the rest to a general one. */
#include "clone/clone.h"
#include "clone/fence.h"

#include <inttypes.h>
#include <stdio.h>

/* With the root, the targets then still have 32-bit numbers. */
#define MOST_FIELDS (UMI_ROOT - 2)

enum {
    MOST_SHAPES = UINT16_MAX,
    STRETCH = 512 /* of a string: reading it costs about as much as a note */
};

bool umi_walk_goes_on(um_walk *walk, um_status status) {
    if (status != UM_OK && walk->status == UM_OK) {
        size_t count = walk->graph.fields.count;
        walk->status = status;
        walk->failed_field = count ? count - 1 : UMI_ROOT;
        snprintf(walk->problem, sizeof walk->problem, "%s%s",
                 status == UM_ERROR_MEMORY ? "is as far as the walk got: " : "", um_error());
    }
    walk->is_hasty = walk->status == UM_OK && walk->forgetful;
    bool plain = walk->status == UM_OK && !walk->inspector && !walk->graph.lender;
    walk->plain_fields = plain ? umi_min(walk->graph.fields.capacity, MOST_FIELDS) : 0;
    walk->plain_targets = plain ? walk->graph.targets.capacity : 0;
    return walk->status == UM_OK;
}

static um_status number_shape(um_walk *walk, um_shape *shape) {
    const uint64_t shape_tag = 1; /* a site's is even */
    umi_note *note = umi_memo_note(&walk->numbers, (umi_key){(uintptr_t)shape, shape_tag});
    if (!note)
        return UM_ERROR_MEMORY;
    if (!note->value) {
        if (walk->shapes.count == MOST_SHAPES)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "has one shape too many: a structure may have %d; clone it in parts",
                            MOST_SHAPES);
        UMI_TRY(UMI_APPEND(&walk->shapes, shape));
        note->value = walk->shapes.count;
    }
    walk->recent_shape = shape;
    walk->recent_shape_number = (uint16_t)note->value;
    return UM_OK;
}

um_status umi_add_target(um_walk *walk, uint32_t field, size_t bytes, um_shape *shape,
                         const void *context) {
    umi_graph *graph = &walk->graph;
    const umi_site *site = umi_site_of(graph, field);
    if (walk->inspector)
        UMI_TRY(walk->inspector->extent(walk->inspector, site, walk->start, bytes));
    if (walk->start > UINTPTR_MAX - bytes)
        return UMI_FAIL(UM_ERROR_POINTER, "is a wild pointer; set it, or make it NULL");
    if (shape && shape != walk->recent_shape)
        UMI_TRY(number_shape(walk, shape));
    UMI_TRY(UMI_MAKE_ROOM(&graph->targets, items));
    umi_target *target = umi_append_target(walk, field, bytes, shape, context);
    if (site->kind == UM_FIELD_LINK_)
        target->role = UMI_TARGET_LINK;
    else if (graph->lender && field != UMI_ROOT)
        return umi_borrow_target(graph, target);
    return UM_OK;
}

static um_status add_counted_target(um_walk *walk, int64_t count, um_shape *shape,
                                    const void *context) {
    size_t bytes = 0;
    if (count < 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "has a negative count (%" PRId64
                        "); if it is a product, widen it to int64_t first",
                        count);
    if (__builtin_mul_overflow((size_t)count, walk->element_size, &bytes) || bytes > UMI_MAX_BYTES)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "has a count of %" PRId64 ", which overflows the limit of 128 TiB; check it", count);
    return umi_add_target(walk, (uint32_t)walk->graph.fields.count - 1, bytes, shape, context);
}

__attribute__((noinline)) static bool name_any_target(um_walk *walk, int64_t count, um_shape *shape,
                                                      const void *context) {
    return walk->status == UM_OK &&
           (walk->in_lender ||
            umi_walk_goes_on(walk, add_counted_target(walk, count, shape, context)));
}

bool um_walk_target_(um_walk *walk, int64_t count, um_shape *shape, const void *context) {
    if (walk->fenced)
        return umi_fenced_target(walk, count, shape, context);
    size_t bytes = (size_t)count * walk->element_size;
    if (walk->graph.targets.count >= walk->plain_targets ||
        (shape && shape != walk->recent_shape) || (uint64_t)count >> 27 ||
        walk->element_size >> 20 || /* else `bytes` is within the limit */
        walk->start + bytes < walk->start)
        return name_any_target(walk, count, shape, context);
    umi_append_target(walk, (uint32_t)walk->graph.fields.count - 1, bytes, shape, context);
    return true;
}

/* The suffixes of one long text would each read to its end, so every stretch that is read gets a
 * note of the answer. */
um_status umi_find_string_end(um_walk *walk, uintptr_t limit, uintptr_t *end) {
    const uintptr_t first_stretch = umi_round_up(walk->start + STRETCH, STRETCH);
    uintptr_t at = walk->start, unread = first_stretch;
    for (;; unread += STRETCH) {
        at += strnlen((const char *)at, umi_min(unread, limit) - at);
        if (at < unread)
            break;
        const umi_note *note = umi_memo_note(&walk->string_ends, (umi_key){unread, 1});
        if (!note)
            return UM_ERROR_MEMORY;
        if (note->value) {
            at = umi_min(note->value, limit);
            break;
        }
    }
    for (uintptr_t stretch = first_stretch; stretch < unread; stretch += STRETCH) {
        umi_note *note = umi_memo_note(&walk->string_ends, (umi_key){stretch, 1});
        if (!note)
            return UM_ERROR_MEMORY;
        note->value = at;
    }
    *end = at;
    return UM_OK;
}

static um_status add_string(um_walk *walk, uint32_t field) {
    size_t room = umi_min(walk->inspector ? walk->inspector->room : SIZE_MAX, UMI_MAX_BYTES);
    uintptr_t end = walk->start;
    if (walk->start <= UINTPTR_MAX - room)
        UMI_TRY(umi_find_string_end(walk, walk->start + room, &end));
    return umi_add_target(walk, field, end - walk->start + 1, NULL, NULL);
}

static inline umi_site make_site(const um_walk *walk, const void *field, const char *text,
                                 um_field_kind_ kind, size_t element_size, size_t alignment) {
    return (umi_site){text, element_size, (uint32_t)alignment, (uint8_t)kind,
                      !umi_holds_field(walk->owner_start, walk->owner_bytes, (uintptr_t)field)};
}

static inline umi_key key_of_site(umi_site site) {
    uint64_t alignment_bits = (uint64_t)__builtin_ctzll(site.alignment | UINT64_C(1) << 32);
    return (umi_key){(uintptr_t)site.text, site.element_size << 12 | alignment_bits << 6 |
                                               (uint64_t)site.kind << 3 |
                                               (uint64_t)site.loose << 2 | 2};
}

static inline umi_note *recent_site(um_walk *walk, const char *text) {
    return &walk->recent_sites[(uintptr_t)text % UMI_RECENT_SITES];
}

static inline void append_field(um_walk *walk, const void *field, const umi_note *site) {
    walk->graph.fields.items[walk->graph.fields.count++] =
        (umi_field){(uintptr_t)field, (uint32_t)site->value - 1, walk->owner};
}

static um_status record_field(um_walk *walk, const void *field, umi_site site) {
    umi_graph *graph = &walk->graph;
    if (graph->fields.count == MOST_FIELDS)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "is the last of the %zu pointers that a structure may have; clone it in "
                        "parts",
                        graph->fields.count);
    umi_note *recent = recent_site(walk, site.text);
    if (!umi_same_key(recent->key, key_of_site(site))) {
        umi_note *note = umi_memo_note(&walk->numbers, key_of_site(site));
        if (!note)
            return UM_ERROR_MEMORY;
        if (!note->value) {
            UMI_TRY(UMI_APPEND(&graph->sites, site));
            note->value = graph->sites.count;
        }
        *recent = *note;
    }
    UMI_TRY(UMI_MAKE_ROOM(&graph->fields, items));
    append_field(walk, field, recent);
    return UM_OK;
}

um_status umi_record_field(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                           size_t element_size, size_t alignment) {
    return record_field(walk, field, make_site(walk, field, text, kind, element_size, alignment));
}

/* Reads the field just recorded. *follow says whether the shape may read through it. */
static um_status read_field(um_walk *walk, const void *field, umi_site site, int64_t first,
                            bool *follow) {
    umi_inspector *inspector = walk->inspector;
    uint32_t index = (uint32_t)walk->graph.fields.count - 1;
    if (first)
        UMI_TRY(umi_add_origin(&walk->graph, index, first));
    if (site.kind == UM_FIELD_DROP_ || site.kind == UM_FIELD_KEEP_)
        return UM_OK;
    if (inspector && site.loose)
        UMI_TRY(inspector->field(inspector, (uintptr_t)field));
    uintptr_t value = umi_load_pointer(field);
    if (!value)
        return UM_OK;
    walk->element_size = site.element_size;
    walk->start = value + (size_t)first * site.element_size;
    if (inspector)
        UMI_TRY(inspector->pointer(inspector, &site, walk->start));
    if (site.kind == UM_FIELD_LINK_)
        return umi_add_target(walk, index, 0, NULL, NULL);
    *follow = !inspector || inspector->readable;
    return *follow && site.kind == UM_FIELD_STRING_ ? add_string(walk, index) : UM_OK;
}

__attribute__((noinline)) static bool name_any_field(um_walk *walk, const void *field,
                                                     const char *text, um_field_kind_ kind,
                                                     int64_t first, size_t element_size,
                                                     size_t alignment) {
    umi_site site = make_site(walk, field, text, kind, element_size, alignment);
    walk->in_lender =
        walk->graph.lender && site.loose && umi_lender_names(&walk->graph, field, kind);
    if (walk->in_lender)
        return walk->status == UM_OK && umi_load_pointer(field);
    /* After a failure the object's other fields are still recorded, since its path depends on
     * them, but nothing is read. */
    bool follow = false;
    um_status status = record_field(walk, field, site);
    if (status == UM_OK && walk->status == UM_OK)
        status = read_field(walk, field, site, first, &follow);
    return umi_walk_goes_on(walk, status) && follow;
}

static inline bool name_field(um_walk *walk, const void *field, const char *text,
                              um_field_kind_ kind, int64_t first, size_t element_size,
                              size_t alignment) {
    if (walk->fenced)
        return walk->is_hasty ? umi_fenced_field(walk, field, kind, first, element_size, alignment)
                              : umi_fence_record_field(walk, field, text, kind, first, element_size,
                                                       alignment);
    const umi_note *recent = recent_site(walk, text);
    umi_key key = key_of_site(make_site(walk, field, text, kind, element_size, alignment));
    if (walk->graph.fields.count >= walk->plain_fields || first || kind > UM_FIELD_SIZED_ ||
        !umi_same_key(recent->key, key))
        return name_any_field(walk, field, text, kind, first, element_size, alignment);
    append_field(walk, field, recent);
    walk->element_size = element_size;
    walk->start = umi_load_pointer(field);
    return walk->start != 0;
}

bool um_walk_aligned_field_(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                            int64_t first, size_t element_size, size_t alignment) {
    return name_field(walk, field, text, kind, first, element_size, alignment);
}

bool um_walk_field_(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                    int64_t first, size_t element_size) {
    return name_field(walk, field, text, kind, first, element_size, 0);
}
