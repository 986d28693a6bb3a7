#include "clone/graph.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

void umi_graph_free(umi_graph *graph) {
    UMI_FREE_ITEMS(&graph->sites, items);
    UMI_FREE_ITEMS(&graph->fields, items);
    UMI_FREE_ITEMS(&graph->targets, items);
    UMI_FREE_ITEMS(&graph->origins, items);
    UMI_FREE_ITEMS(&graph->visits, items);
    UMI_FREE_ITEMS(&graph->first_children, items);
    UMI_FREE_ITEMS(&graph->groups, items);
    UMI_FREE_ITEMS(&graph->pieces, items);
}

um_status umi_add_origin(umi_graph *graph, size_t field, int64_t first) {
    assert(!graph->origins.count || graph->origins.items[graph->origins.count - 1].field < field);
    if (first < INT32_MIN || first > INT32_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "has a first index of %" PRId64 "; it must fit 32 bits",
                        first);
    return UMI_APPEND(&graph->origins, (umi_based_field){(uint32_t)field, (int32_t)first});
}

static int compare_origin(const void *field, const void *origin) {
    size_t wanted = *(const size_t *)field, found = ((const umi_based_field *)origin)->field;
    return (wanted > found) - (wanted < found);
}

int64_t umi_find_origin(const umi_graph *graph, size_t field) {
    const umi_based_field *origin =
        bsearch(&field, graph->origins.items, graph->origins.count, sizeof *origin, compare_origin);
    return origin ? origin->first : 0;
}

bool umi_graph_names(const umi_graph *graph, um_field_kind_ kind) {
    for (size_t i = 0; i < graph->sites.count; i++)
        if (graph->sites.items[i].kind == kind)
            return true;
    return false;
}
