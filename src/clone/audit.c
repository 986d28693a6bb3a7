/* Looks for the pointer that a shape forgot: a word that was not named, in an object that a shape
 * ran on, which holds an address that the host can use and a kernel cannot. */
#include "arena/locate.h"
#include "clone/walk.h"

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
static um_status fail_at_word(umi_graph *graph, const umi_object_run *visit, uintptr_t word,
                              const mapping *found) {
    const umi_target *target = &graph->targets.items[visit->target];
    size_t offset = (word - target->start) % umi_element_size(graph, target);
    UMI_TRY(UMI_MAKE_ROOM(&graph->sites, items));
    UMI_TRY(UMI_MAKE_ROOM(&graph->fields, items));
    graph->fields.items[graph->fields.count] =
        (umi_field){word, (uint32_t)graph->sites.count, visit->target};
    graph->sites.items[graph->sites.count++] = (umi_site){.kind = UM_FIELD_KEEP_};
    return umi_fail_at(graph, graph->fields.count++, UM_ERROR_POINTER,
                       "has at byte %zu the address of host %s (%p), which its shape does not "
                       "name; name that member, or use UM_DROP or UM_KEEP. If the byte is padding, "
                       "zero the struct before filling it",
                       offset, found->is_code ? "code" : "memory",
                       (void *)umi_load_pointer((const void *)word));
}

static um_status audit_word(const auditor *self, const umi_object_run *visit, uintptr_t word) {
    uintptr_t value = umi_load_pointer((const void *)word);
    const mapping *found = value && self->mappings.count
                               ? bsearch(&value, self->mappings.items, self->mappings.count,
                                         sizeof *found, compare_mapping)
                               : NULL;
    if (!found)
        return UM_OK;
    umi_location location;
    UMI_TRY(umi_locate((const void *)value, &location));
    return location.where == UMI_IN_HOST ? fail_at_word(self->graph, visit, word, found) : UM_OK;
}

/* The rank of the first named field that ends after an address. */
static size_t first_named_past(const auditor *self, uintptr_t address) {
    size_t low = 0, high = self->named.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (self->named.items[middle].address + sizeof(void *) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A pointer may lie at any byte of a packed struct, which shows in its alignment. */
static size_t word_spacing(const umi_graph *graph, const umi_target *target) {
    const umi_site *site = umi_site_of(graph, target->field);
    size_t known = site->kind == UM_FIELD_SIZED_ ? 0 : site->element_size | site->alignment;
    return umi_lowest_bit(known | target->start | sizeof(void *));
}

static um_status audit_visit(const auditor *self, const umi_object_run *visit) {
    const umi_target *target = &self->graph->targets.items[visit->target];
    const size_t spacing = word_spacing(self->graph, target);
    const size_t size = umi_element_size(self->graph, target);
    size_t rank = first_named_past(self, visit->start);
    for (uintptr_t object = visit->start; object < visit->start + visit->bytes; object += size)
        for (uintptr_t word = object; umi_holds_field(object, size, word); word += spacing) {
            while (rank < self->named.count &&
                   self->named.items[rank].address + sizeof(void *) <= word)
                rank++;
            if (rank == self->named.count ||
                self->named.items[rank].address >= word + sizeof(void *))
                UMI_TRY(audit_word(self, visit, word));
        }
    return UM_OK;
}

um_status umi_audit(umi_graph *graph) {
    auditor self = {.graph = graph};
    um_status status = graph->visits.count ? read_mappings(&self) : UM_OK;
    if (status == UM_OK)
        status = umi_sort_by_address(umi_field_records(graph), &self.named);
    for (size_t i = 0; status == UM_OK && i < graph->visits.count; i++)
        status = audit_visit(&self, &graph->visits.items[i]);
    UMI_FREE_ITEMS(&self.mappings, items);
    UMI_FREE_ITEMS(&self.named, items);
    return status;
}

um_status um_audit(const void *root, size_t count, size_t size, um_shape *shape,
                   const void *context) {
    umi_hold hold;
    UMI_TRY(umi_arena_hold_owner(count ? root : NULL, &hold));
    umi_graph graph = {.audited = true};
    um_status status = umi_walk(&(umi_root){root, count, size, shape, context}, &graph);
    umi_graph_free(&graph);
    umi_arena_release(&hold);
    return status;
}
