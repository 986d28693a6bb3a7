/* Looks for the pointer that a shape forgot: a word that was not named, in an object that a shape
 * ran on or in an array of pointers or structs that has none, which holds an address.
 *
 * A member is an offset in all the objects of one shape. It is excused if any of them has there
 * what can be no address, as a number does, or what the shape names, as a union does. So a first
 * pass excuses members, and only if it met an unnamed address does a second look at the others. */
#include "walk/walk.h"

#include <stdlib.h>

/* Counts and sizes are common below this, and so are addresses in a program that is not PIE. */
#define LEAST_TELLING_ADDRESS ((uintptr_t)1 << 32)

enum { WORD = sizeof(void *), MASK_WORDS = 64 };

/* Arrays with no shape may overlap, and are most often bulk data. So once this many of their bytes
 * are listed, only the first elements of each are. */
enum { BARE_BYTES = 1 << 24, BARE_ELEMENTS = 16 };

typedef struct auditor {
    umi_graph *graph;
    umi_audit_purpose purpose;
    bool is_second_pass, met_address;
    size_t next_field;
    UMI_ARRAY_OF(size_t) first_bits; /* for each group, where its members start in `excused` */
    uint8_t *excused;                /* a bit for each member */
    const umi_target *settled;       /* the latest target all of whose members are excused */
    /* Most audits need neither of these, so they are filled on demand. */
    umi_mappings mappings;
    umi_sort_entries named; /* the fields, by rising address */
} auditor;

/* The field is added to the graph only so that it has a path. */
static um_status fail_at_word(umi_graph *graph, const umi_object_range *range, uintptr_t word,
                              const char *what) {
    const umi_target *target = &graph->targets.items[range->target];
    size_t offset = (word - target->start) % umi_element_size(graph, target);
    UMI_TRY(UMI_APPEND(&graph->sites, (umi_site){.kind = UM_FIELD_KEEP_}));
    UMI_TRY(UMI_APPEND(&graph->fields,
                       (umi_field){word, (uint32_t)graph->sites.count - 1, range->target}));
    return umi_fail_at(graph, graph->fields.count - 1, UM_ERROR_POINTER,
                       "has at byte %zu the address of %s (%p), which its shape does not name; "
                       "name that member, or use UM_DROP, or UM_KEEP for a number. If the byte is "
                       "padding or is not in use, zero it",
                       offset, what, (void *)umi_load_pointer((const void *)word));
}

/* Says what an address is that the purpose does not allow, and gives NULL for any other. */
static um_status judge(const auditor *self, uintptr_t value, const umi_mapping *found,
                       const char **what) {
    const bool for_image = self->purpose == UMI_AUDIT_FOR_IMAGE;
    const char *host = found->is_code ? "host code" : "host memory";
    umi_location location = {.where = UMI_IN_HOST};
    const um_arena *arena = umi_arena_holding((const void *)value);
    if (arena) {
        const um_arena *root = umi_arena_holding((const void *)self->graph->targets.items[0].start);
        if (for_image)
            *what = "memory in an arena";
        else if (root && !umi_arena_is_on_host(root) && umi_arena_is_on_host(arena))
            *what = "an arena that was left on the host";
        return UM_OK;
    }
    if (for_image == found->is_reserved) /* else the answer is known without starting CUDA */
        UMI_TRY(umi_locate((const void *)value, &location));
    if (found->is_reserved)
        *what = location.where == UMI_IN_HOST ? NULL : "a GPU's memory";
    else
        *what = location.where == UMI_IN_HOST ? host : NULL;
    return UM_OK;
}

static void excuse(auditor *self, size_t member) {
    if (self->purpose != UMI_AUDIT_EVERY_WORD)
        self->excused[member / 8] |= (uint8_t)(1 << member % 8);
}

/* Padding after a count of 32 bits often holds the upper half of an old pointer. The two make an
 * address just above a multiple of 4 GiB, which a large mapping often covers. AddressSanitizer's
 * heap starts at such multiples, but its blocks are aligned, and each follows a header. */
static bool may_be_padded_count(uintptr_t value, const umi_mapping *found) {
    const size_t large_mapping = 64 << 20, usual_count = 4 << 20, small_count = 64 << 10,
                 header = 16;
    return found->end - found->start >= large_mapping
               ? (uint32_t)value < usual_count
               : umi_is_watched && (uint32_t)value < small_count &&
                     (value % WORD || (uint32_t)value < header);
}

static um_status audit_word(auditor *self, const umi_object_range *range, uintptr_t word,
                            size_t member) {
    const uintptr_t value = umi_load_pointer((const void *)word);
    const umi_mapping *found = NULL;
    if (!value)
        return UM_OK;
    if (self->purpose == UMI_AUDIT_EVERY_WORD ||
        (value >= LEAST_TELLING_ADDRESS && value < 2 * UMI_MAX_BYTES))
        UMI_TRY(umi_find_mapping(&self->mappings, value, &found));
    if (found && self->purpose != UMI_AUDIT_EVERY_WORD && may_be_padded_count(value, found))
        return UM_OK; /* like NULL, it tells nothing of the member */
    if (found && !self->named.items)
        UMI_TRY(umi_sort_fields(self->graph, &self->named));
    const char *what = NULL;
    if (!found || umi_sorted_below(&self->named, word - (WORD - 1)) !=
                      umi_sorted_below(&self->named, word + WORD))
        excuse(self, member);
    else if (self->is_second_pass)
        UMI_TRY(judge(self, value, found, &what));
    else
        self->met_address = true;
    return what ? fail_at_word(self->graph, range, word, what) : UM_OK;
}

/* A bit for each of an object's first words that its own run named. Fields and objects are both in
 * the order of the runs, so this spares most of them a search. It may miss some. */
static uint64_t named_words(auditor *self, const umi_object_range *range, uintptr_t object,
                            size_t size) {
    const uintptr_t rest = object + size, end = range->start + range->bytes;
    uint64_t mask = 0;
    for (; self->next_field < self->graph->fields.count; self->next_field++) {
        const umi_field *field = &self->graph->fields.items[self->next_field];
        const size_t offset = field->address - object;
        if (field->owner > range->target ||
            (field->owner == range->target && field->address - rest < end - rest))
            break;
        if (offset < MASK_WORDS * WORD && offset % WORD == 0)
            mask |= UINT64_C(1) << offset / WORD;
    }
    return mask;
}

/* A pointer may lie at any byte of a packed struct, which shows in its alignment. */
static size_t word_spacing(const umi_graph *graph, const umi_target *target) {
    const umi_site *site = umi_site_of(graph, target->field);
    size_t known = site->kind == UM_FIELD_SIZED_ ? 0 : site->element_size | site->alignment;
    return umi_lowest_bit(known | target->start | sizeof(void *));
}

/* The objects of one shape share their members, and so do the bare arrays of one macro. */
static size_t group_of(const umi_graph *graph, const umi_target *target) {
    return target->shape ? 2 * (size_t)target->shape
                         : 2 * (size_t)graph->fields.items[target->field].site + 1;
}

static bool is_exempt(const auditor *self, uint32_t target) {
    return self->graph->targets.items[target].is_complete && self->purpose != UMI_AUDIT_EVERY_WORD;
}

static um_status list_bare_arrays(auditor *self) {
    umi_graph *graph = self->graph;
    size_t left = BARE_BYTES;
    for (uint32_t i = 1; i < graph->targets.count; i++) {
        const umi_target *target = &graph->targets.items[i];
        const umi_site *site = umi_site_of(graph, target->field);
        if (target->shape || target->role != UMI_TARGET_ALONE || site->kind != UM_FIELD_ARRAY_ ||
            site->element != UM_ELEMENT_OTHER_ || site->alignment < WORD || !target->bytes ||
            is_exempt(self, graph->fields.items[target->field].owner))
            continue;
        const size_t size = site->element_size;
        const size_t bytes = umi_min(target->bytes, umi_max(left / size, BARE_ELEMENTS) * size);
        left -= umi_min(left, bytes);
        UMI_TRY(UMI_APPEND(&graph->objects, (umi_object_range){target->start, bytes, i, 0}));
    }
    return UM_OK;
}

static um_status audit_objects(auditor *self, const umi_object_range *range) {
    const umi_target *target = &self->graph->targets.items[range->target];
    if (is_exempt(self, range->target))
        return UM_OK;
    const size_t first_member = self->first_bits.items[group_of(self->graph, target)];
    const size_t spacing = word_spacing(self->graph, target);
    const size_t size = umi_element_size(self->graph, target);
    for (uintptr_t object = range->start; object < range->start + range->bytes; object += size) {
        const uint64_t named = named_words(self, range, object, size);
        bool is_settled = true;
        for (size_t offset = 0; offset + WORD <= size; offset += spacing) {
            const size_t member = first_member + offset;
            if (self->excused[member / 8] >> member % 8 & 1)
                continue;
            is_settled = false;
            if (offset < MASK_WORDS * WORD && named >> offset / WORD & 1)
                excuse(self, member);
            else
                UMI_TRY(audit_word(self, range, object + offset, member));
        }
        if (is_settled) {
            self->settled = target;
            break;
        }
    }
    return UM_OK;
}

/* Whether two targets are one object each, with the same members. Most nodes of a tree are. */
static inline bool are_alike(const umi_graph *graph, const umi_target *a, const umi_target *b) {
    return a && a->is_one && b->is_one && a->shape == b->shape && a->bytes == b->bytes &&
           word_spacing(graph, a) == word_spacing(graph, b);
}

/* Each group has as many members as its largest object has bytes. */
static um_status number_members(auditor *self) {
    const umi_graph *graph = self->graph;
    for (size_t i = 0; i < graph->objects.count; i++) {
        const umi_target *target = &graph->targets.items[graph->objects.items[i].target];
        while (self->first_bits.count <= group_of(graph, target))
            UMI_TRY(UMI_APPEND(&self->first_bits, 0));
        size_t *largest = &self->first_bits.items[group_of(graph, target)];
        *largest = umi_max(*largest, umi_element_size(graph, target));
    }
    size_t total = 0;
    for (size_t group = 0; group < self->first_bits.count; group++) {
        const size_t members = self->first_bits.items[group];
        self->first_bits.items[group] = total;
        total += members;
    }
    self->excused = calloc(total / 8 + 1, 1);
    return self->excused ? UM_OK : UMI_FAIL_HOST_MEMORY();
}

static um_status run_pass(auditor *self) {
    const umi_graph *graph = self->graph;
    self->next_field = 0;
    for (size_t i = 0; i < graph->objects.count; i++) {
        if (are_alike(graph, self->settled, &graph->targets.items[graph->objects.items[i].target]))
            continue;
        if (i + UMI_BATCH < graph->objects.count)
            umi_prefetch(graph->objects.items[i + UMI_BATCH].start);
        UMI_TRY(audit_objects(self, &graph->objects.items[i]));
    }
    return UM_OK;
}

um_status umi_audit(umi_graph *graph, umi_audit_purpose purpose) {
    if (!graph->objects.count)
        return UM_OK;
    auditor self = {.graph = graph, .purpose = purpose};
    um_status status = list_bare_arrays(&self);
    if (status == UM_OK)
        status = number_members(&self);
    if (status == UM_OK)
        status = run_pass(&self);
    self.is_second_pass = true;
    if (status == UM_OK && self.met_address)
        status = run_pass(&self);
    free(self.excused);
    UMI_FREE_ITEMS(&self.first_bits, items);
    UMI_FREE_ITEMS(&self.mappings, items);
    UMI_FREE_ITEMS(&self.named, items);
    return status;
}

um_status um_audit(const void *root, size_t count, size_t size, um_shape *shape,
                   const void *context) {
    umi_use use = {0};
    umi_graph graph = {.lists_objects = true};
    um_status status = umi_walk(&use, &(umi_root){root, count, size, shape, context}, &graph);
    if (status == UM_OK)
        status = umi_audit(&graph, UMI_AUDIT_EVERY_WORD);
    umi_graph_free(&graph);
    return umi_use_end(&use, status);
}
