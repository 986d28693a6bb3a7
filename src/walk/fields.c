/* What a shape's macros call. Each runs for every pointer of a structure, so it has a fast path for
 * the usual case. That ends in a call for whatever is rare, and so needs no stack frame. */
#include "walker.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_SHAPES = UINT16_MAX,
    MOST_AFTER_FAILURE = 1 << 16, /* fields: a shape may go on with a count that was refused */
    STRETCH = 512                 /* of a string: reading it costs about as much as a hash lookup */
};

/* ---- What every walk records ---- */

#define UNLIKELY(condition) __builtin_expect(condition, 0)
#define FOR_THE_LEADER UMI_FAIL(UM_ERROR_UNAVAILABLE, "is more than a helper can see to")

void umi_stop_walk(um_walk *walk, um_status status) {
    if (walk->status != UM_OK)
        return;
    const size_t count = walk->graph.fields.count;
    walk->status = status;
    walk->failed_field = count ? count - 1 : UMI_ROOT;
    snprintf(walk->problem, sizeof walk->problem, "%s%s",
             status == UM_ERROR_MEMORY ? "is as far as the walk got: " : "", um_error());
    umi_choose_steps(walk);
}

static inline umi_recent_shape *recent_shape(um_walk *walk, um_shape *shape) {
    return &walk->recent_shapes[(uintptr_t)shape / 16 % UMI_RECENT_SHAPES];
}

static um_status number_shape(um_walk *walk, um_shape *shape, const void *context) {
    const umi_hash_key key = {(uintptr_t)shape, 1}; /* a site's tag is even */
    uint64_t number = umi_hash_find(&walk->numbers, key);
    if (!number) {
        if (walk->is_helper)
            return FOR_THE_LEADER;
        if (walk->graph.shapes.count == MOST_SHAPES)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "has one shape too many: a structure may have %d; clone it in parts",
                            MOST_SHAPES);
        UMI_TRY(
            UMI_APPEND(&walk->graph.shapes, (umi_known_shape){.run = shape, .context = context}));
        UMI_TRY(umi_hash_set(&walk->numbers, key, number = walk->graph.shapes.count));
    }
    *recent_shape(walk, shape) = (umi_recent_shape){shape, (uint16_t)number};
    return UM_OK;
}

static inline bool can_append_target(um_walk *walk, um_shape *shape) {
    return walk->graph.targets.count < walk->graph.targets.capacity &&
           (!shape || recent_shape(walk, shape)->shape == shape);
}

static inline umi_target *append_target(um_walk *walk, uint32_t field, size_t bytes,
                                        um_shape *shape, const void *context) {
    assert(can_append_target(walk, shape));
    const size_t index = walk->graph.targets.count++;
    const bool is_one = shape && bytes && (bytes == walk->steps.element_size || walk->is_sized);
    const uint16_t number = shape ? recent_shape(walk, shape)->number : 0;
    umi_target *target = &walk->graph.targets.items[index];
    umi_prefetch_to_write((uintptr_t)target + UMI_WRITE_AHEAD);
    if (shape)
        walk->shaped_end = index + 1;
    *target = (umi_target){walk->start,    bytes,           .context = context,
                           .field = field, .shape = number, .is_one = is_one};
    return target;
}

um_status umi_add_target(um_walk *walk, uint32_t field, size_t bytes, um_shape *shape,
                         const void *context) {
    umi_graph *graph = &walk->graph;
    const umi_site *site = umi_site_of(graph, field);
    if (walk->inspector)
        UMI_TRY(walk->inspector->extent(walk->inspector, site, walk->start, bytes));
    if (walk->inspector && walk->inspector->empties)
        bytes = 0;
    if (walk->inspector && walk->inspector->prunes)
        shape = NULL;
    if (walk->use && field != UMI_ROOT && bytes > walk->room)
        return umi_fail_for_room(walk->use, walk->start, bytes);
    if (walk->start > UINTPTR_MAX - bytes)
        return UMI_FAIL(UM_ERROR_POINTER, "is a wild pointer; set it, or make it NULL");
    if (shape && shape != recent_shape(walk, shape)->shape)
        UMI_TRY(number_shape(walk, shape, context));
    UMI_TRY(UMI_MAKE_ROOM_IN(walk, &graph->targets));
    umi_target *target = append_target(walk, field, bytes, shape, context);
    if (site->kind == UM_FIELD_LINK_)
        target->role = UMI_TARGET_LINK;
    else if (graph->lender && field != UMI_ROOT)
        return umi_find_in_lender(graph, target);
    return UM_OK;
}

/* The suffixes of one long text would each read to its end, so the answer is cached for every
 * stretch that is read. */
um_status umi_find_string_end(um_walk *walk, uintptr_t limit, uintptr_t *end) {
    const uintptr_t first_stretch = umi_round_up(walk->start + STRETCH, STRETCH);
    uintptr_t at = walk->start, unread = first_stretch;
    for (;; unread += STRETCH) {
        at += strnlen((const char *)at, umi_min(unread, limit) - at);
        if (at < unread)
            break;
        const uintptr_t known = umi_hash_find(&walk->string_ends, (umi_hash_key){unread, 1});
        if (known) {
            at = umi_min(known, limit);
            break;
        }
    }
    for (uintptr_t stretch = first_stretch; stretch < unread; stretch += STRETCH)
        UMI_TRY(umi_hash_set(&walk->string_ends, (umi_hash_key){stretch, 1}, at));
    *end = at;
    return UM_OK;
}

static inline bool is_loose(const um_walk *walk, const void *field) {
    return (uintptr_t)field - walk->owner_start >= walk->owner_places;
}

static inline umi_recent_site *recent_site(um_walk *walk, const char *text) {
    return &walk->recent_sites[(uintptr_t)text % UMI_RECENT_SITES];
}

/* Adds a field to the graph if that is quick to do, and does not read it. */
static inline bool append_field(um_walk *walk, const void *field, const char *text,
                                size_t element_size, uint64_t traits) {
    const umi_recent_site *recent = recent_site(walk, text);
    if (walk->graph.fields.count >= walk->fast_fields || recent->text != text ||
        recent->element_size != element_size || recent->traits != traits ||
        recent->loose != is_loose(walk, field))
        return false;
    umi_field *next = &walk->graph.fields.items[walk->graph.fields.count++];
    umi_prefetch_to_write((uintptr_t)next + UMI_WRITE_AHEAD);
    *next = (umi_field){(uintptr_t)field, recent->number, walk->owner};
    return true;
}

static um_status number_site(um_walk *walk, const char *text, size_t element_size, uint64_t traits,
                             bool loose) {
    umi_graph *graph = &walk->graph;
    const umi_site site = {
        text, element_size, (uint32_t)traits, (uint8_t)umi_kind_in(traits), (uint8_t)(traits >> 32),
        loose};
    const uint64_t alignment_bits = (uint64_t)__builtin_ctz(site.alignment);
    const umi_hash_key key = {(uintptr_t)text, element_size << 16 | (uint64_t)site.element << 12 |
                                                   alignment_bits << 6 | (uint64_t)site.kind << 3 |
                                                   (uint64_t)site.loose << 2 | 2};
    uint64_t number = umi_hash_find(&walk->numbers, key);
    if (!number) {
        if (walk->is_helper)
            return FOR_THE_LEADER;
        UMI_TRY(UMI_APPEND(&graph->sites, site));
        UMI_TRY(umi_hash_set(&walk->numbers, key, number = graph->sites.count));
        graph->has_kind[site.kind] = true;
        graph->has_loose_fields |= site.loose;
    }
    *recent_site(walk, text) =
        (umi_recent_site){text, element_size, traits, (uint32_t)number - 1, loose};
    return UM_OK;
}

__attribute__((noinline)) static um_status record_rare_field(um_walk *walk, const void *field,
                                                             const char *text, size_t element_size,
                                                             uint64_t traits) {
    umi_graph *graph = &walk->graph;
    if (walk->status != UM_OK &&
        (uint32_t)(graph->fields.count - walk->failed_field) > MOST_AFTER_FAILURE)
        return walk->status;
    if (graph->fields.count == UMI_MOST_FIELDS)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "is the last of the %zu pointers that a structure may have; clone it in "
                        "parts",
                        graph->fields.count);
    UMI_TRY(number_site(walk, text, element_size, traits, is_loose(walk, field)));
    UMI_TRY(UMI_MAKE_ROOM_IN(walk, &graph->fields));
    walk->fast_fields = umi_min(graph->fields.capacity, UMI_MOST_FIELDS);
    (void)append_field(walk, field, text, element_size, traits);
    return UM_OK;
}

static inline um_status record_field(um_walk *walk, const void *field, const char *text,
                                     size_t element_size, uint64_t traits) {
    return append_field(walk, field, text, element_size, traits)
               ? UM_OK
               : record_rare_field(walk, field, text, element_size, traits);
}

/* For the field just recorded. */
static inline um_status record_first_index(um_walk *walk, int64_t first) {
    umi_graph *graph = &walk->graph;
    if (!first)
        return UM_OK;
    if (first < INT32_MIN || first > INT32_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "has a first index of %" PRId64 "; it must fit 32 bits",
                        first);
    UMI_TRY(UMI_MAKE_ROOM_IN(walk, &graph->based_fields));
    return UMI_APPEND(&graph->based_fields,
                      (umi_based_field){(uint32_t)graph->fields.count - 1, (int32_t)first});
}

/* ---- Ordinary and inspected walks ---- */

static um_status add_string(um_walk *walk, uint32_t field) {
    size_t room = umi_min(walk->inspector ? walk->inspector->room : walk->room, UMI_MAX_BYTES);
    uintptr_t end = walk->start;
    if (walk->start <= UINTPTR_MAX - room)
        UMI_TRY(umi_find_string_end(walk, walk->start + room, &end));
    return umi_add_target(walk, field, end - walk->start + 1, NULL, NULL);
}

/* Reads the field just recorded. *follow says whether the shape may read through it. */
static inline um_status read_field(um_walk *walk, const void *field, int64_t first, bool *follow) {
    umi_inspector *inspector = walk->inspector;
    const uint32_t index = (uint32_t)walk->graph.fields.count - 1;
    const umi_site *site = umi_site_of(&walk->graph, index);
    const size_t before = (size_t)first * site->element_size;
    const bool is_read = site->kind < UM_FIELD_DROP_;
    if (inspector && (inspector->replays || (site->loose && is_read)))
        UMI_TRY(inspector->field(inspector, site, (uintptr_t)field, before));
    if (inspector && inspector->replays && !inspector->readable)
        return UM_OK;
    UMI_TRY(record_first_index(walk, first));
    const uintptr_t value = is_read ? umi_load_pointer(field) : 0;
    if (!value)
        return UM_OK;
    walk->steps.element_size = site->element_size;
    walk->is_sized = site->kind == UM_FIELD_SIZED_;
    walk->start = value + before;
    if (inspector)
        UMI_TRY(inspector->pointer(inspector, site, walk->start));
    if (site->kind == UM_FIELD_LINK_)
        return umi_add_target(walk, index, 0, NULL, NULL);
    walk->room = SIZE_MAX;
    if (walk->use && umi_may_be_arena(walk->start) &&
        !umi_copied_address(walk->graph.lender, walk->start, false)) {
        if (walk->is_helper) /* a use belongs to its thread */
            return FOR_THE_LEADER;
        walk->graph.enters_arenas = true;
        UMI_TRY(umi_original_room(walk->use, walk->start, &walk->room));
    }
    *follow = !inspector || inspector->readable;
    return *follow && site->kind == UM_FIELD_STRING_ ? add_string(walk, index) : UM_OK;
}

__attribute__((noinline)) static bool read_any_field(um_walk *walk, const void *field,
                                                     int64_t first) {
    bool follow = false;
    return umi_walk_goes_on(walk, read_field(walk, field, first, &follow)) && follow;
}

__attribute__((noinline)) static bool name_any_field(um_walk *walk, const void *field,
                                                     const char *text, int64_t first,
                                                     size_t element_size, uint64_t traits) {
    walk->in_lender = walk->graph.lender && is_loose(walk, field) &&
                      umi_lender_names(&walk->graph, field, umi_kind_in(traits));
    if (walk->in_lender)
        return walk->status == UM_OK && umi_load_pointer(field);
    /* After a failure the object's other fields are still recorded, since its path depends on
     * them, but nothing is read. */
    return umi_walk_goes_on(walk, record_field(walk, field, text, element_size, traits)) &&
           read_any_field(walk, field, first);
}

/* For the field just recorded, which is not NULL. */
__attribute__((noinline)) static bool add_link(um_walk *walk, const void *field) {
    if (!can_append_target(walk, NULL))
        return read_any_field(walk, field, 0);
    append_target(walk, (uint32_t)walk->graph.fields.count - 1, 0, NULL, NULL)->role =
        UMI_TARGET_LINK;
    return false;
}

static bool name_usual_field(um_walk *walk, const void *field, const char *text, int64_t first,
                             size_t element_size, uint64_t traits) {
    if (UNLIKELY(first || !append_field(walk, field, text, element_size, traits)))
        return name_any_field(walk, field, text, first, element_size, traits);
    const uint64_t kind = traits >> 40;
    if (kind >= UM_FIELD_DROP_ || !(walk->start = umi_load_pointer(field)))
        return false;
    walk->steps.element_size = element_size;
    walk->is_sized = kind == UM_FIELD_SIZED_;
    walk->room = SIZE_MAX;
    if (kind <= UM_FIELD_SIZED_ && !umi_may_be_arena(walk->start))
        return true;
    return kind == UM_FIELD_LINK_ ? add_link(walk, field) : read_any_field(walk, field, 0);
}

static um_status add_counted_target(um_walk *walk, int64_t count, um_shape *shape,
                                    const void *context) {
    size_t bytes = 0;
    const bool replays = walk->inspector && walk->inspector->replays;
    if (count < 0 || __builtin_mul_overflow((size_t)count, walk->steps.element_size, &bytes))
        bytes = SIZE_MAX; /* which in a replay outgrows any room */
    if (count < 0 && !replays)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "has a negative count (%" PRId64
                        "); if it is a product, widen it to int64_t first",
                        count);
    if (bytes > UMI_MAX_BYTES && !replays)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "has a count of %" PRId64 ", which overflows the limit of 128 TiB; check it", count);
    return umi_add_target(walk, (uint32_t)walk->graph.fields.count - 1, bytes, shape, context);
}

__attribute__((noinline)) static bool name_any_target(um_walk *walk, int64_t count, um_shape *shape,
                                                      const void *context) {
    return walk->status == UM_OK &&
           (walk->in_lender ||
            umi_walk_goes_on(walk, add_counted_target(walk, count, shape, context))) &&
           !(walk->inspector && walk->inspector->empties);
}

static bool name_usual_target(um_walk *walk, int64_t count, um_shape *shape, const void *context) {
    const size_t bytes = (size_t)count * walk->steps.element_size;
    /* Otherwise the product is within the limit, and the end does not wrap round. */
    if (UNLIKELY((uint64_t)count >> 27 | walk->steps.element_size >> 20 | walk->start >> 63 ||
                 bytes > walk->room || !can_append_target(walk, shape)))
        return name_any_target(walk, count, shape, context);
    append_target(walk, (uint32_t)walk->graph.fields.count - 1, bytes, shape, context);
    return true;
}

/* ---- Confined walks, which test each pointer before anything reads through it ---- */

#define MISALIGNED "is misaligned for its type"

static inline size_t confined_room(const um_walk *walk) {
    return walk->confines.start + walk->confines.bytes - walk->start;
}

__attribute__((cold, noinline)) static bool refuse(um_walk *walk, const char *problem) {
    return umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_POINTER, "%s", problem));
}

__attribute__((cold, noinline)) static bool refuse_count(um_walk *walk, int64_t count) {
    return umi_walk_goes_on(
        walk,
        UMI_FAIL(UM_ERROR_POINTER, "has a count of %" PRId64 ", but there is room for only %zu",
                 count, confined_room(walk) / umi_max(walk->steps.element_size, 1)));
}

/* Finishes a macro that has no second step. */
__attribute__((noinline)) static bool end_confined_field(um_walk *walk, um_field_kind_ kind) {
    const uintptr_t limit = walk->start + confined_room(walk);
    uintptr_t end = limit;
    if (kind == UM_FIELD_LINK_)
        return walk->misalignment && refuse(walk, MISALIGNED);
    if (!umi_walk_goes_on(walk, umi_find_string_end(walk, limit, &end)))
        return false;
    if (end == limit)
        return refuse(walk, "has no terminating NUL");
    umi_tally_bytes(&walk->confines.tally, end - walk->start + 1, walk->weight);
    return true;
}

__attribute__((noinline)) static bool tally_any_field(um_walk *walk, uint64_t traits,
                                                      const char *text, um_field_kind_ kind) {
    return umi_walk_goes_on(walk,
                            umi_tally_field(&walk->confines.tally, text, traits, walk->weight)) &&
           (kind <= UM_FIELD_SIZED_ || end_confined_field(walk, kind));
}

static bool name_confined_field(um_walk *walk, const void *field, const char *text, int64_t first,
                                size_t element_size, uint64_t traits) {
    const um_field_kind_ kind = umi_kind_in(traits);
    if (!umi_holds_field(walk->confines.start, walk->confines.bytes, (uintptr_t)field))
        return refuse(walk, "is stored outside the image");
    uintptr_t start = umi_load_pointer(field);
    if (!start)
        return false;
    if (kind >= UM_FIELD_DROP_)
        return !umi_keeps_number(kind, (uint32_t)traits) &&
               refuse(walk, "is dropped or kept, but is not NULL");
    walk->start = start += (size_t)first * element_size;
    if (start - walk->confines.start > walk->confines.bytes)
        return refuse(walk, "is no pointer into the image");
    walk->steps.element_size = element_size;
    walk->misalignment = start & ((uint32_t)traits - 1);
    walk->is_sized = kind == UM_FIELD_SIZED_;
    walk->weight = umi_weight_at((uintptr_t)field - walk->confines.start);
    umi_hash_entry *entry = &walk->confines.tally.near[(uintptr_t)text % UMI_NEAR_SITES];
    if (entry->key.tag != (uintptr_t)text || entry->key.address != traits)
        return tally_any_field(walk, traits, text, kind);
    entry->value += walk->weight;
    return kind <= UM_FIELD_SIZED_ || end_confined_field(walk, kind);
}

/* After a failure the object's other fields are still recorded, since its path depends on them. */
static bool record_confined_field(um_walk *walk, const void *field, const char *text, int64_t first,
                                  size_t element_size, uint64_t traits) {
    if (walk->quick)
        return false;
    const um_status status = record_field(walk, field, text, element_size, traits);
    return umi_walk_goes_on(walk, status == UM_OK ? record_first_index(walk, first) : status) &&
           name_confined_field(walk, field, text, first, element_size, traits);
}

/* A quick walk has no field to ask later, so the target says how large its objects are. */
static um_status push_objects(um_walk *walk, size_t bytes, um_shape *shape, const void *context) {
    const size_t size =
        walk->is_sized || bytes == walk->steps.element_size ? 0 : walk->steps.element_size;
    if (size >= UMI_ROOT)
        return UMI_FAIL(UM_ERROR_POINTER, "has elements too large for a quick walk");
    UMI_TRY(umi_add_target(walk, UMI_ROOT, bytes, shape, context));
    walk->graph.targets.items[walk->graph.targets.count - 1].object_size = (uint32_t)size;
    return UM_OK;
}

__attribute__((noinline)) static bool add_confined_target(um_walk *walk, size_t bytes,
                                                          um_shape *shape, const void *context) {
    if (walk->status != UM_OK)
        return false;
    if (walk->quick)
        return !bytes || umi_walk_goes_on(walk, push_objects(walk, bytes, shape, context));
    uint32_t field = (uint32_t)walk->graph.fields.count - 1;
    return umi_walk_goes_on(walk, umi_add_target(walk, field, bytes, shape, context));
}

static bool name_confined_target(um_walk *walk, int64_t count, um_shape *shape,
                                 const void *context) {
    size_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow((size_t)count, walk->steps.element_size, &bytes) ||
        bytes > confined_room(walk))
        return refuse_count(walk, count);
    if (walk->misalignment && bytes)
        return refuse(walk, MISALIGNED);
    umi_tally_bytes(&walk->confines.tally, bytes, walk->weight);
    if (walk->quick && !shape)
        return true;
    if (!walk->quick || count != 1 || !bytes || !can_append_target(walk, shape))
        return add_confined_target(walk, bytes, shape, context);
    append_target(walk, 0, bytes, shape, context); /* its object_size says "one object" */
    return true;
}

/* ---- The two steps of a macro ---- */

void umi_choose_steps(um_walk *walk) {
    /* No count is like the first, and no field like the second. */
    static const um_forecast_ none[2] = {{.bytes = SIZE_MAX}, {.kind = UMI_NO_FORECAST}};
    const bool has_failed = walk->status != UM_OK;
    const bool is_usual = !has_failed && !walk->inspector && !walk->graph.lender;
    um_walk_steps_ *steps = &walk->steps;
    steps->next = &none[1];
    if (walk->confined) {
        steps->name_field =
            walk->quick && !has_failed ? name_confined_field : record_confined_field;
        steps->name_target = name_confined_target;
    } else {
        steps->name_field = is_usual ? name_usual_field : name_any_field;
        steps->name_target = is_usual ? name_usual_target : name_any_target;
    }
}

/* A shape written by hand may call a generated one for a part of its object. */
void um_walk_complete_(um_walk *walk, um_shape *shape) {
    if (walk->graph.lists_objects) {
        umi_target *owner = &walk->graph.targets.items[walk->owner];
        owner->is_complete |= walk->graph.shapes.items[owner->shape - 1].run == shape;
    }
}

bool um_walk_can_read_(um_walk *walk, const void *start, size_t bytes) {
    const uintptr_t address = (uintptr_t)start, offset = address - walk->confines.start;
    umi_inspector *inspector = walk->inspector;
    size_t room = SIZE_MAX;
    if (!start || walk->status != UM_OK)
        return false;
    const bool is_within = offset <= walk->confines.bytes && bytes <= walk->confines.bytes - offset;
    if (is_within || walk->confined)
        return is_within;
    if (inspector) {
        const um_status status = inspector->pointer(inspector, &(umi_site){.text = ""}, address);
        if (status == UM_ERROR_MEMORY || status == UM_ERROR_UNAVAILABLE) /* which is no answer */
            umi_stop_walk(walk, status);
        return status == UM_OK && inspector->readable && bytes <= inspector->room;
    }
    if (!walk->confines.bytes && (!walk->use || !umi_may_be_arena(address)))
        return true;
    if (walk->is_helper)
        return umi_walk_goes_on(walk, FOR_THE_LEADER);
    return umi_original_room(walk->use, address, &room) == UM_OK && bytes <= room;
}

bool um_walk_fits_room_(um_walk *walk, const char *member, int64_t count, int64_t room) {
    return count <= room ||
           umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_ARGUMENT,
                                           "is as far as the walk got: %s has %" PRId64
                                           " elements in use but room for %" PRId64
                                           "; mend the struct or its line",
                                           member, count, room));
}

int um_walk_lacks_context_(um_walk *walk, const char *member, const char *type) {
    return umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_ARGUMENT,
                                           "is as far as the walk got: %s depends on the context, "
                                           "which is NULL; pass a pointer to the %s",
                                           member, type));
}
