/* What a shape's macros call. Each runs for every pointer of a structure, so it has a fast path for
 * the usual case. That ends in a call for whatever is rare, and so needs no stack frame. */
#include "walker.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

/* With the root, the targets then still have 32-bit numbers. */
#define MOST_FIELDS (UMI_ROOT - 2)

enum {
    MOST_SHAPES = UINT16_MAX,
    STRETCH = 512 /* of a string: reading it costs about as much as a hash lookup */
};

/* ---- What every walk records ---- */

bool umi_walk_goes_on(um_walk *walk, um_status status) {
    if (status != UM_OK && walk->status == UM_OK) {
        size_t count = walk->graph.fields.count;
        walk->status = status;
        walk->failed_field = count ? count - 1 : UMI_ROOT;
        snprintf(walk->problem, sizeof walk->problem, "%s%s",
                 status == UM_ERROR_MEMORY ? "is as far as the walk got: " : "", um_error());
    }
    walk->fast_confined = walk->status == UM_OK && walk->quick;
    bool fast = walk->status == UM_OK && !walk->inspector && !walk->graph.lender;
    walk->fast_fields = fast ? umi_min(walk->graph.fields.capacity, MOST_FIELDS) : 0;
    walk->fast_targets = fast ? walk->graph.targets.capacity : 0;
    return walk->status == UM_OK;
}

static um_status number_shape(um_walk *walk, um_shape *shape) {
    const uint64_t shape_tag = 1; /* a site's is even */
    umi_hash_entry *entry =
        umi_hash_find_or_add(&walk->numbers, (umi_hash_key){(uintptr_t)shape, shape_tag});
    if (!entry)
        return UM_ERROR_MEMORY;
    if (!entry->value) {
        if (walk->graph.shapes.count == MOST_SHAPES)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "has one shape too many: a structure may have %d; clone it in parts",
                            MOST_SHAPES);
        UMI_TRY(UMI_APPEND(&walk->graph.shapes, shape));
        entry->value = walk->graph.shapes.count;
    }
    walk->recent_shape = shape;
    walk->recent_shape_number = (uint16_t)entry->value;
    return UM_OK;
}

/* The array has room, and the shape is NULL or the recent one. */
static inline umi_target *append_target(um_walk *walk, uint32_t field, size_t bytes,
                                        um_shape *shape, const void *context) {
    assert(!shape || shape == walk->recent_shape);
    umi_target *target = &walk->graph.targets.items[walk->graph.targets.count++];
    *target = (umi_target){.start = walk->start,
                           .bytes = bytes,
                           .context = context,
                           .field = field,
                           .shape = shape ? walk->recent_shape_number : 0};
    return target;
}

um_status umi_add_target(um_walk *walk, uint32_t field, size_t bytes, um_shape *shape,
                         const void *context) {
    umi_graph *graph = &walk->graph;
    const umi_site *site = umi_site_of(graph, field);
    if (walk->inspector)
        UMI_TRY(walk->inspector->extent(walk->inspector, site, walk->start, bytes));
    if (walk->use && field != UMI_ROOT && bytes > walk->room)
        return umi_fail_for_room(walk->use, walk->start, bytes);
    if (walk->start > UINTPTR_MAX - bytes)
        return UMI_FAIL(UM_ERROR_POINTER, "is a wild pointer; set it, or make it NULL");
    if (shape && shape != walk->recent_shape)
        UMI_TRY(number_shape(walk, shape));
    UMI_TRY(UMI_MAKE_ROOM(&graph->targets, items));
    umi_target *target = append_target(walk, field, bytes, shape, context);
    if (site->kind == UM_FIELD_LINK_)
        target->role = UMI_TARGET_LINK;
    else if (graph->lender && field != UMI_ROOT)
        return umi_find_in_lender(graph, target);
    return UM_OK;
}

/* The address of the NUL of the string at walk->start, or `limit` if there is none before that.
 * The suffixes of one long text would each read to its end, so the answer is cached for every
 * stretch that is read. */
static um_status find_string_end(um_walk *walk, uintptr_t limit, uintptr_t *end) {
    const uintptr_t first_stretch = umi_round_up(walk->start + STRETCH, STRETCH);
    uintptr_t at = walk->start, unread = first_stretch;
    for (;; unread += STRETCH) {
        at += strnlen((const char *)at, umi_min(unread, limit) - at);
        if (at < unread)
            break;
        const umi_hash_entry *entry =
            umi_hash_find_or_add(&walk->string_ends, (umi_hash_key){unread, 1});
        if (!entry)
            return UM_ERROR_MEMORY;
        if (entry->value) {
            at = umi_min(entry->value, limit);
            break;
        }
    }
    for (uintptr_t stretch = first_stretch; stretch < unread; stretch += STRETCH) {
        umi_hash_entry *entry =
            umi_hash_find_or_add(&walk->string_ends, (umi_hash_key){stretch, 1});
        if (!entry)
            return UM_ERROR_MEMORY;
        entry->value = at;
    }
    *end = at;
    return UM_OK;
}

static inline umi_site make_site(const um_walk *walk, const void *field, const char *text,
                                 um_field_kind_ kind, size_t element_size, uint64_t traits) {
    return (umi_site){text,
                      element_size,
                      (uint32_t)traits,
                      (uint8_t)kind,
                      (uint8_t)(traits >> 32),
                      !umi_holds_field(walk->owner_start, walk->owner_bytes, (uintptr_t)field)};
}

static inline umi_hash_key key_of_site(umi_site site) {
    uint64_t alignment_bits = (uint64_t)__builtin_ctz(site.alignment);
    return (umi_hash_key){(uintptr_t)site.text, site.element_size << 16 |
                                                    (uint64_t)site.element << 12 |
                                                    alignment_bits << 6 | (uint64_t)site.kind << 3 |
                                                    (uint64_t)site.loose << 2 | 2};
}

static inline umi_hash_entry *recent_site(um_walk *walk, const char *text) {
    return &walk->recent_sites[(uintptr_t)text % UMI_RECENT_SITES];
}

static inline void append_field(um_walk *walk, const void *field, const umi_hash_entry *site) {
    walk->graph.fields.items[walk->graph.fields.count++] =
        (umi_field){(uintptr_t)field, (uint32_t)site->value - 1, walk->owner};
}

/* Adds a field to the graph, and does not read it. */
static um_status record_field(um_walk *walk, const void *field, umi_site site) {
    umi_graph *graph = &walk->graph;
    if (graph->fields.count == MOST_FIELDS)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "is the last of the %zu pointers that a structure may have; clone it in "
                        "parts",
                        graph->fields.count);
    umi_hash_entry *recent = recent_site(walk, site.text);
    if (!umi_same_key(recent->key, key_of_site(site))) {
        umi_hash_entry *entry = umi_hash_find_or_add(&walk->numbers, key_of_site(site));
        if (!entry)
            return UM_ERROR_MEMORY;
        if (!entry->value) {
            UMI_TRY(UMI_APPEND(&graph->sites, site));
            entry->value = graph->sites.count;
            graph->has_kind[site.kind] = true;
            graph->has_loose_fields |= site.loose;
        }
        *recent = *entry;
    }
    UMI_TRY(UMI_MAKE_ROOM(&graph->fields, items));
    append_field(walk, field, recent);
    return UM_OK;
}

/* For the field just recorded. */
static um_status record_first_index(umi_graph *graph, int64_t first) {
    if (first < INT32_MIN || first > INT32_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "has a first index of %" PRId64 "; it must fit 32 bits",
                        first);
    const umi_based_field based = {(uint32_t)graph->fields.count - 1, (int32_t)first};
    return first ? UMI_APPEND(&graph->based_fields, based) : UM_OK;
}

/* ---- Ordinary and inspected walks ---- */

static um_status add_string(um_walk *walk, uint32_t field) {
    size_t room = umi_min(walk->inspector ? walk->inspector->room : walk->room, UMI_MAX_BYTES);
    uintptr_t end = walk->start;
    if (walk->start <= UINTPTR_MAX - room)
        UMI_TRY(find_string_end(walk, walk->start + room, &end));
    return umi_add_target(walk, field, end - walk->start + 1, NULL, NULL);
}

/* Reads the field just recorded. *follow says whether the shape may read through it. */
static um_status read_field(um_walk *walk, const void *field, umi_site site, int64_t first,
                            bool *follow) {
    umi_inspector *inspector = walk->inspector;
    uint32_t index = (uint32_t)walk->graph.fields.count - 1;
    UMI_TRY(record_first_index(&walk->graph, first));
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
    walk->room = SIZE_MAX;
    if (walk->use && umi_may_be_arena(walk->start) &&
        !umi_copied_address(walk->graph.lender, walk->start, false)) {
        walk->graph.enters_arenas = true;
        UMI_TRY(umi_original_room(walk->use, walk->start, &walk->room));
    }
    *follow = !inspector || inspector->readable;
    return *follow && site.kind == UM_FIELD_STRING_ ? add_string(walk, index) : UM_OK;
}

__attribute__((noinline)) static bool name_any_field(um_walk *walk, const void *field,
                                                     const char *text, um_field_kind_ kind,
                                                     int64_t first, size_t element_size,
                                                     uint64_t traits) {
    umi_site site = make_site(walk, field, text, kind, element_size, traits);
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

/* ---- Confined walks, which test each pointer before anything reads through it ---- */

#define MISALIGNED "is misaligned for its type"

static inline size_t confined_room(const um_walk *walk) {
    return walk->confines.start + walk->confines.bytes - walk->start;
}

__attribute__((cold, noinline)) static bool refuse(um_walk *walk, const char *problem) {
    return umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_POINTER, "%s", problem));
}

__attribute__((cold, noinline)) static bool refuse_count(um_walk *walk, int64_t count) {
    return umi_walk_goes_on(walk,
                            UMI_FAIL(UM_ERROR_POINTER,
                                     "has a count of %" PRId64 ", but there is room for only %zu",
                                     count, confined_room(walk) / umi_max(walk->element_size, 1)));
}

/* Finishes a macro that has no second step. */
__attribute__((noinline)) static bool end_confined_field(um_walk *walk, um_field_kind_ kind) {
    const uintptr_t limit = walk->start + confined_room(walk);
    uintptr_t end = limit;
    if (kind == UM_FIELD_LINK_)
        return walk->misalignment && refuse(walk, MISALIGNED);
    if (!umi_walk_goes_on(walk, find_string_end(walk, limit, &end)))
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

static inline bool name_confined_field(um_walk *walk, const void *field, const char *text,
                                       um_field_kind_ kind, int64_t first, size_t element_size,
                                       uint64_t traits) {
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
    walk->element_size = element_size;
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
__attribute__((noinline)) static bool record_confined_field(um_walk *walk, const void *field,
                                                            const char *text, um_field_kind_ kind,
                                                            int64_t first, size_t element_size,
                                                            uint64_t traits) {
    if (walk->quick)
        return false;
    um_status status =
        record_field(walk, field, make_site(walk, field, text, kind, element_size, traits));
    return umi_walk_goes_on(walk,
                            status == UM_OK ? record_first_index(&walk->graph, first) : status) &&
           name_confined_field(walk, field, text, kind, first, element_size, traits);
}

/* A quick walk has no field to ask later, so the target says how large its objects are. */
static um_status push_objects(um_walk *walk, size_t bytes, um_shape *shape, const void *context) {
    const size_t size = walk->is_sized || bytes == walk->element_size ? 0 : walk->element_size;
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

static inline bool name_confined_target(um_walk *walk, int64_t count, um_shape *shape,
                                        const void *context) {
    size_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow((size_t)count, walk->element_size, &bytes) ||
        bytes > confined_room(walk))
        return refuse_count(walk, count);
    if (walk->misalignment && bytes)
        return refuse(walk, MISALIGNED);
    umi_tally_bytes(&walk->confines.tally, bytes, walk->weight);
    if (walk->fast_confined && !shape)
        return true;
    if (!walk->fast_confined || shape != walk->recent_shape || count != 1 || !bytes ||
        walk->graph.targets.count == walk->graph.targets.capacity)
        return add_confined_target(walk, bytes, shape, context);
    append_target(walk, 0, bytes, shape, context); /* its object_size says "one object" */
    return true;
}

/* ---- Replays ---- */

static um_status record_replayed_field(um_walk *walk, int64_t first) {
    UMI_TRY(record_field(
        walk, walk->field,
        make_site(walk, walk->field, walk->text, walk->kind, walk->element_size, walk->traits)));
    return first ? record_first_index(&walk->graph, first) : UM_OK;
}

__attribute__((noinline)) static bool queue_objects(um_walk *walk, size_t bytes, um_shape *shape,
                                                    const void *context) {
    um_status status = walk->replay->records ? UM_OK : record_replayed_field(walk, 0);
    const uint32_t field = (uint32_t)walk->graph.fields.count - 1;
    if (status == UM_OK && shape == walk->recent_shape &&
        walk->graph.targets.count < walk->graph.targets.capacity)
        append_target(walk, field, bytes, shape, context);
    else if (status == UM_OK)
        status = umi_add_target(walk, field, bytes, shape, context);
    return status == UM_OK || umi_walk_goes_on(walk, status);
}

/* Leaves the latest field to the replay. True if the shape may read through it. */
__attribute__((noinline)) static bool judge_field(um_walk *walk, int64_t first) {
    umi_replay *replay = walk->replay;
    const size_t before = (size_t)first * walk->element_size;
    bool follow = false;
    um_status status = replay->records ? record_replayed_field(walk, first) : UM_OK;
    if (status == UM_OK && walk->status == UM_OK)
        status = replay->field(replay, walk->field, walk->kind, before, &follow);
    if (status != UM_OK)
        return umi_walk_goes_on(walk, status);
    walk->start = follow ? umi_load_pointer(walk->field) + before : 0;
    return follow && walk->kind <= UM_FIELD_STRING_;
}

__attribute__((noinline)) static bool judge_target(um_walk *walk, size_t bytes, um_shape *shape,
                                                   const void *context) {
    umi_replay *replay = walk->replay;
    bool descend = false;
    replay->next -= walk->is_forecast; /* which has not come true after all */
    if (walk->status != UM_OK || (walk->is_forecast && !judge_field(walk, 0)))
        return false;
    const um_status status = replay->extent(replay, bytes, &descend);
    if (status != UM_OK) /* a search for a path passes over other problems */
        return !replay->records && umi_walk_goes_on(walk, status);
    return !descend || !(shape || replay->records) || queue_objects(walk, bytes, shape, context);
}

__attribute__((noinline)) static bool replay_target(um_walk *walk, int64_t count, um_shape *shape,
                                                    const void *context) {
    size_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow((size_t)count, walk->element_size, &bytes))
        bytes = SIZE_MAX;
    if (!walk->is_forecast || bytes != walk->replay->next[-1].bytes)
        return judge_target(walk, bytes, shape, context);
    return !shape || queue_objects(walk, bytes, shape, context);
}

__attribute__((noinline)) static bool replay_string(um_walk *walk) {
    if (!walk->is_forecast && !judge_field(walk, 0))
        return false;
    uintptr_t end =
        walk->start + (walk->is_forecast ? walk->replay->next[-1].bytes : walk->replay->room);
    return walk->start && umi_walk_goes_on(walk, find_string_end(walk, end, &end)) &&
           replay_target(walk, (int64_t)(end - walk->start + 1), NULL, NULL);
}

__attribute__((noinline)) static bool replay_field(um_walk *walk, const void *field,
                                                   const char *text, um_field_kind_ kind,
                                                   int64_t first, size_t element_size,
                                                   uint64_t traits) {
    const umi_forecast *next = walk->replay->next;
    walk->field = field;
    walk->text = text;
    walk->kind = kind;
    walk->element_size = element_size;
    walk->traits = traits;
    walk->is_forecast = next->field == (uintptr_t)field && next->kind == kind && !first &&
                        walk->status == UM_OK && next->value == umi_load_pointer(field);
    walk->replay->next = next + walk->is_forecast;
    walk->start = next->value;
    if (kind == UM_FIELD_STRING_)
        return replay_string(walk);
    return walk->is_forecast ? next->value && kind != UM_FIELD_LINK_ : judge_field(walk, first);
}

/* ---- The two steps of a macro ---- */

bool um_walk_aligned_field_(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                            int64_t first, size_t element_size, uint64_t traits) {
    if (walk->replay)
        return replay_field(walk, field, text, kind, first, element_size, traits);
    if (walk->confined)
        return walk->fast_confined
                   ? name_confined_field(walk, field, text, kind, first, element_size, traits)
                   : record_confined_field(walk, field, text, kind, first, element_size, traits);
    const umi_hash_entry *recent = recent_site(walk, text);
    umi_hash_key key = key_of_site(make_site(walk, field, text, kind, element_size, traits));
    if (walk->graph.fields.count >= walk->fast_fields || first || kind > UM_FIELD_SIZED_ ||
        !umi_same_key(recent->key, key) || umi_may_be_arena(umi_load_pointer(field)))
        return name_any_field(walk, field, text, kind, first, element_size, traits);
    append_field(walk, field, recent);
    walk->element_size = element_size;
    walk->room = SIZE_MAX;
    walk->start = umi_load_pointer(field);
    return walk->start != 0;
}

bool um_walk_target_(um_walk *walk, int64_t count, um_shape *shape, const void *context) {
    if (walk->replay)
        return replay_target(walk, count, shape, context);
    if (walk->confined)
        return name_confined_target(walk, count, shape, context);
    size_t bytes = (size_t)count * walk->element_size;
    if (walk->graph.targets.count >= walk->fast_targets || (shape && shape != walk->recent_shape) ||
        (uint64_t)count >> 27 || walk->element_size >> 20 || /* else `bytes` is within the limit */
        walk->start + bytes < walk->start || bytes > walk->room)
        return name_any_target(walk, count, shape, context);
    append_target(walk, (uint32_t)walk->graph.fields.count - 1, bytes, shape, context);
    return true;
}

/* A shape written by hand may call a generated one for a part of its object. */
void um_walk_complete_(um_walk *walk, um_shape *shape) {
    if (walk->graph.lists_objects) {
        umi_target *owner = &walk->graph.targets.items[walk->owner];
        owner->is_complete |= walk->graph.shapes.items[owner->shape - 1] == shape;
    }
}

bool um_walk_can_read_(um_walk *walk, const void *start, size_t bytes) {
    const uintptr_t address = (uintptr_t)start, offset = address - walk->confines.start;
    umi_inspector *inspector = walk->inspector;
    umi_use *use = walk->replay ? walk->replay->use : walk->use;
    size_t room = SIZE_MAX;
    if (!start || walk->status != UM_OK)
        return false;
    if (walk->confined)
        return offset <= walk->confines.bytes && bytes <= walk->confines.bytes - offset;
    if (inspector)
        return inspector->pointer(inspector, &(umi_site){.text = ""}, address) == UM_OK &&
               inspector->readable && bytes <= inspector->room;
    return !use || !umi_may_be_arena(address) ||
           (umi_original_room(use, address, &room) == UM_OK && bytes <= room);
}

int um_walk_lacks_context_(um_walk *walk, const char *member, const char *type) {
    return umi_walk_goes_on(walk, UMI_FAIL(UM_ERROR_ARGUMENT,
                                           "is as far as the walk got: %s depends on the context, "
                                           "which is NULL; pass a pointer to the %s",
                                           member, type));
}
