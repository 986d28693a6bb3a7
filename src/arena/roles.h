/* What an allocation is for, and all that follows from that. A new role is one row of the table. */
#ifndef UMNEST_SRC_ROLES_H
#define UMNEST_SRC_ROLES_H

#include <stdbool.h>
#include <stddef.h>

/* Allocations of different roles never share a page. The order means nothing. */
typedef enum umi_role {
    UMI_FREE,
    UMI_PLAIN,
    UMI_ELEMENTS, /* of an array */
    UMI_STORAGE,  /* of a container */
    UMI_CONTENTS, /* what the struct of a vector, lists or map points at */
    UMI_NODES,    /* of a heap */
    UMI_MATRIX_TABLE,
    UMI_RAGGED_TABLE,
    UMI_NESTED_TABLE,
    UMI_VECTOR,
    UMI_HEAP,
    UMI_LISTS,
    UMI_MAP,
    UMI_CLONE,
    UMI_ROLES
} umi_role;

/* An allocation's link is one pointer that the arena keeps for it, outside the slabs. */
typedef enum umi_link_kind {
    UMI_NO_LINK,
    UMI_LINKS_OWNER, /* the allocation that owns this one */
    UMI_LINKS_PART,  /* the one other allocation that this one owns */
    UMI_LINKS_RECORD /* a umi_record */
} umi_link_kind;

typedef struct umi_role_traits {
    const char *name; /* completes "... is " */
    umi_link_kind link;
    bool holds_values; /* an output arena zeroes it in place of sending it */
    bool is_table;     /* of rows: kernels only read it */
    bool is_container;
    const char *how_to_free; /* completes "... is in ", where um_free must refuse; else NULL */
} umi_role_traits;

static inline const umi_role_traits *umi_role_traits_of(umi_role role) {
#define UMI_IN_CONTAINER "the elements of a container; free the container"
    static const umi_role_traits traits[UMI_ROLES] = {
        [UMI_FREE] = {.name = "freed memory"},
        [UMI_PLAIN] = {.name = "a plain allocation", .holds_values = true},
        [UMI_ELEMENTS] = {.name = "the elements of an array",
                          .holds_values = true,
                          .how_to_free =
                              "the elements of an array; free the whole by its row table"},
        [UMI_STORAGE] = {.name = "the elements of a container", .how_to_free = UMI_IN_CONTAINER},
        [UMI_CONTENTS] = {"the elements of a container", UMI_LINKS_OWNER,
                          .how_to_free = UMI_IN_CONTAINER},
        [UMI_NODES] = {"the nodes of a heap", UMI_LINKS_OWNER, .how_to_free = UMI_IN_CONTAINER},
        [UMI_MATRIX_TABLE] = {"a matrix", UMI_LINKS_PART, .is_table = true},
        [UMI_RAGGED_TABLE] = {"a ragged array", UMI_LINKS_PART, .is_table = true},
        [UMI_NESTED_TABLE] = {"a nested array", UMI_LINKS_PART, .is_table = true},
        [UMI_VECTOR] = {"a um_vector", UMI_LINKS_PART, .is_container = true},
        [UMI_HEAP] = {"a um_heap", UMI_LINKS_PART, .is_container = true},
        [UMI_LISTS] = {"a um_lists", UMI_LINKS_RECORD, .is_container = true},
        [UMI_MAP] = {"a um_map", UMI_LINKS_RECORD, .is_container = true},
        [UMI_CLONE] = {"a clone", UMI_LINKS_RECORD,
                       .how_to_free = "a clone; free the whole with um_clone_free"}};
#undef UMI_IN_CONTAINER
    return &traits[role];
}

static inline bool umi_is_table(umi_role role) {
    return umi_role_traits_of(role)->is_table;
}

static inline bool umi_holds_values(umi_role role) {
    return umi_role_traits_of(role)->holds_values;
}

static inline umi_link_kind umi_link_of(umi_role role) {
    return umi_role_traits_of(role)->link;
}

#endif
