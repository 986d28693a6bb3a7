/* Looks for the pointer that a shape forgot: a word that was not named, in an object that a shape
 * ran on, which holds an address that the host can use and a kernel cannot. */
#include "walk/walk.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* No program has an allocation this large, but a sanitizer's shadow is, and covers many numbers. */
#define IMPLAUSIBLE_MAPPING ((size_t)1 << 40)

typedef struct mapping {
    uintptr_t start, end;
    bool is_code;
} mapping;

typedef struct auditor {
    umi_graph *graph;
    UMI_ARRAY_OF(mapping) mappings; /* by rising address */
    umi_sort_entries named;         /* the fields, by rising address */
} auditor;

/* A line starts with "start-end permissions". Addresses that are only reserved have none. */
static um_status add_mapping(auditor *self, const char *line) {
    char *rest = NULL;
    uintptr_t start = strtoull(line, &rest, 16);
    uintptr_t end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : start;
    if (end == start || end - start >= IMPLAUSIBLE_MAPPING || strncmp(rest, " ---", 4) == 0)
        return UM_OK;
    return UMI_APPEND(&self->mappings, (mapping){start, end, rest[3] == 'x'});
}

static um_status read_mappings(auditor *self) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return UMI_FAIL(errno == ENOMEM ? UM_ERROR_MEMORY : UM_ERROR_UNAVAILABLE,
                        "an audit needs to read /proc/self/maps: %s", strerror(errno));
    um_status status = UM_OK;
    char text[128];
    for (bool starts_line = true; status == UM_OK && fgets(text, sizeof text, maps);
         starts_line = strchr(text, '\n'))
        status = starts_line ? add_mapping(self, text) : UM_OK;
    fclose(maps);
    return status;
}

static int compare_mapping(const void *address, const void *candidate) {
    const mapping *range = candidate;
    uintptr_t wanted = *(const uintptr_t *)address;
    return (wanted >= range->end) - (wanted < range->start);
}

/* The field is added to the graph only so that it has a path. */
static um_status fail_at_word(umi_graph *graph, const umi_object_range *range, uintptr_t word,
                              const mapping *found) {
    const umi_target *target = &graph->targets.items[range->target];
    size_t offset = (word - target->start) % umi_element_size(graph, target);
    UMI_TRY(UMI_APPEND(&graph->sites, (umi_site){.kind = UM_FIELD_KEEP_}));
    UMI_TRY(UMI_APPEND(&graph->fields,
                       (umi_field){word, (uint32_t)graph->sites.count - 1, range->target}));
    return umi_fail_at(graph, graph->fields.count - 1, UM_ERROR_POINTER,
                       "has at byte %zu the address of host %s (%p), which its shape does not "
                       "name; name that member, or use UM_DROP or UM_KEEP. If the byte is padding, "
                       "zero the struct before filling it",
                       offset, found->is_code ? "code" : "memory",
                       (void *)umi_load_pointer((const void *)word));
}

static um_status audit_word(const auditor *self, const umi_object_range *range, uintptr_t word) {
    uintptr_t value = umi_load_pointer((const void *)word);
    const mapping *found = value && self->mappings.count
                               ? bsearch(&value, self->mappings.items, self->mappings.count,
                                         sizeof *found, compare_mapping)
                               : NULL;
    if (!found)
        return UM_OK;
    umi_location location;
    UMI_TRY(umi_locate((const void *)value, &location));
    return location.where == UMI_IN_HOST ? fail_at_word(self->graph, range, word, found) : UM_OK;
}

/* A pointer may lie at any byte of a packed struct, which shows in its alignment. */
static size_t word_spacing(const umi_graph *graph, const umi_target *target) {
    const umi_site *site = umi_site_of(graph, target->field);
    size_t known = site->kind == UM_FIELD_SIZED_ ? 0 : site->element_size | site->alignment;
    return umi_lowest_bit(known | target->start | sizeof(void *));
}

static um_status audit_objects(const auditor *self, const umi_object_range *range) {
    const umi_target *target = &self->graph->targets.items[range->target];
    const size_t spacing = word_spacing(self->graph, target);
    const size_t size = umi_element_size(self->graph, target);
    size_t rank = umi_sorted_below(&self->named, range->start - (sizeof(void *) - 1));
    for (uintptr_t object = range->start; object < range->start + range->bytes; object += size)
        for (uintptr_t word = object; umi_holds_field(object, size, word); word += spacing) {
            while (rank < self->named.count &&
                   self->named.items[rank].address + sizeof(void *) <= word)
                rank++;
            if (rank == self->named.count ||
                self->named.items[rank].address >= word + sizeof(void *))
                UMI_TRY(audit_word(self, range, word));
        }
    return UM_OK;
}

um_status umi_audit(umi_graph *graph) {
    if (!graph->objects.count)
        return UM_OK;
    auditor self = {.graph = graph};
    um_status status = read_mappings(&self);
    if (status == UM_OK)
        status = umi_sort_fields(graph, &self.named);
    for (size_t i = 0; status == UM_OK && i < graph->objects.count; i++)
        status = audit_objects(&self, &graph->objects.items[i]);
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
        status = umi_audit(&graph);
    umi_graph_free(&graph);
    return umi_use_end(&use, status);
}
