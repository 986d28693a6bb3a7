/* From shapes to a graph. A walk runs the shapes over a structure, and records what they name.
 *
 * A *field* is a pointer that a shape named, and its *target* is the range that it leads to. A
 * *link* is a field that UM_LINK named. A *piece* is a range that was copied whole. */
#ifndef UMNEST_SRC_WALK_H
#define UMNEST_SRC_WALK_H

#include "arena/arena.h"

#include <string.h>
#include <umnest/clone.h>

#define UMI_ROOT UINT32_MAX /* the field that leads to the root */

/* A call site: one macro in a shape's source. */
typedef struct umi_site {
    const char *text; /* NULL for the root, and for a word that no macro named */
    size_t element_size;
    uint32_t alignment; /* of the type pointed at; 0 for the root, whose type is unknown */
    uint8_t kind;       /* a um_field_kind_ */
    uint8_t element;    /* the number of the type pointed at, from UM_ELEMENTS_ */
    bool loose;         /* the field lies outside the object whose shape named it, as in a table */
} umi_site;

/* Whether a macro is UM_KEEP on a number, which is then data like any other. */
static inline bool umi_keeps_number(um_field_kind_ kind, size_t alignment) {
    return kind == UM_FIELD_KEEP_ && alignment > 1;
}

/* ---- The origin table: where the bytes of a copy came from. This folder only reads it. ----
 *
 * A structure may have as many pointers as it has words of data, so the table is kept in columns
 * whose numbers take only the bytes that their range needs: about 19 for a pointer and its piece.
 */

typedef struct umi_piece {
    uintptr_t start; /* among the originals */
    size_t bytes;
    size_t offset; /* in the copy */
} umi_piece;

typedef struct umi_column {
    char *cells;
    size_t width; /* in bytes; 0 if all the numbers are equal */
    uint64_t mask, least;
} umi_column;

/* Pieces and fields are each numbered by rising offset. A one-way copy has neither. */
typedef struct umi_origin_table {
    umi_record record; /* what the arena keeps with an allocation whose role is UMI_CLONE */
    char *base;        /* of the copy */
    size_t bytes;
    const struct umi_origin_table *lender; /* of an earlier copy that this one points into */
    size_t piece_count, field_count, site_count;
    umi_column starts, offsets; /* of the pieces; a last offset is the copy's size */
    umi_column gaps;            /* after each piece */
    umi_column by_address;      /* the pieces' numbers, by rising start */
    umi_column field_offsets, field_sites, field_firsts;
    umi_site *sites; /* they start the one buffer that also has the columns */
    size_t buffer_bytes;
} umi_origin_table;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a column keeps the low bytes first");

static inline uint64_t umi_cell(const umi_column *column, size_t row) {
    uint64_t word;
    memcpy(&word, column->cells + row * column->width, sizeof word);
    return (word & column->mask) + column->least;
}

static inline umi_piece umi_origin_piece(const umi_origin_table *table, size_t number) {
    size_t offset = umi_cell(&table->offsets, number);
    size_t end = umi_cell(&table->offsets, number + 1) - umi_cell(&table->gaps, number);
    return (umi_piece){umi_cell(&table->starts, number), end - offset, offset};
}

static inline const umi_site *umi_origin_site(const umi_origin_table *table, size_t field) {
    return &table->sites[umi_cell(&table->field_sites, field)];
}

/* How many of a rising column's numbers are below the key. This search and the next two cost the
 * logarithm of the answer's distance from `near`. */
size_t umi_count_below(const umi_column *column, size_t rows, uint64_t key, size_t near);
/* The last piece that starts at or before an offset, or else the first. */
size_t umi_piece_before_offset(const umi_origin_table *table, size_t offset, size_t near);
/* The first field at or after an offset, or field_count. */
size_t umi_field_from_offset(const umi_origin_table *table, size_t offset, size_t near);
/* The last piece whose original starts at or before an address, or else the first. */
umi_piece umi_piece_before_address(const umi_origin_table *table, uintptr_t address);
/* Where a copy, or one of its lenders, has the byte at an original address, or 0. With `or_end`, an
 * address just past a piece will do if none holds it. The table may be NULL. */
uintptr_t umi_copied_address(const umi_origin_table *table, uintptr_t original, bool or_end);

/* ---- The graph, which lasts for one call ---- */

/* One pointer of the structure, NULL or not. */
typedef struct umi_field {
    uintptr_t address;
    uint32_t site;
    uint32_t owner; /* the target whose shape named it */
} umi_field;

/* The graph's user groups and places the targets where they are, since a second array as long would
 * double its cache misses. So a walk gives no target the role HEAD or MEMBER, nor an offset, a
 * group or padding. */
typedef enum umi_target_role {
    UMI_TARGET_ALONE,   /* has bytes of its own, and is in no group */
    UMI_TARGET_HEAD,    /* the first of a group, which it stands for */
    UMI_TARGET_MEMBER,  /* another of a group */
    UMI_TARGET_LINK,    /* has no bytes, and must fall into a piece; so may an empty array */
    UMI_TARGET_BORROWED /* the lender has it */
} umi_target_role;

typedef struct umi_target {
    uintptr_t start;
    size_t bytes;
    union {
        const void *context; /* until its shape has run */
        uintptr_t borrowed;  /* its address in the lender, if that has it */
        size_t offset;       /* if it is alone */
        size_t group;        /* if it is in one */
        size_t holder;       /* for a link: the target that stands for its piece */
    };
    union {
        uint32_t field;
        uint32_t object_size; /* in a quick walk, but for the root; 0 if it is one object */
    };
    uint16_t shape;          /* the walk's number for it, or 0 */
    uint8_t role : 3;        /* a umi_target_role */
    uint8_t is_one : 1;      /* it is known to be one object */
    uint8_t is_repeat : 1;   /* earlier targets had all its objects */
    uint8_t is_complete : 1; /* its shape is generated; set only if the graph lists objects */
    uint8_t names_loose : 1; /* its shape named a loose field; set by the graph's user */
    uint8_t padding;
} umi_target;

/* A field whose first valid index is not 0. */
typedef struct umi_based_field {
    uint32_t field;
    int32_t first;
} umi_based_field;

/* Neighbouring objects of one target that its shape ran on. */
typedef struct umi_object_range {
    uintptr_t start;
    size_t bytes;
    uint32_t target;
    uint32_t first_child; /* how many targets there were when they began */
} umi_object_range;

typedef struct umi_known_shape {
    um_shape *run;
    const void *context; /* the first that it was named with */
    bool varies;         /* it has had another */
} umi_known_shape;

typedef struct umi_graph {
    /* The caller sets these in a zeroed graph. */
    bool lists_objects, lists_children;
    bool parallel;                  /* shapes may run on several threads */
    const umi_origin_table *lender; /* what this has is borrowed, and its shapes do not run */

    umi_site root_site;
    UMI_ARRAY_OF(umi_site) sites;
    UMI_ARRAY_OF(umi_known_shape) shapes; /* a target numbers them from 1 */
    UMI_ARRAY_OF(umi_field) fields;
    UMI_ARRAY_OF(umi_target) targets;           /* the root, and then by rising field */
    UMI_ARRAY_OF(umi_based_field) based_fields; /* by rising field */
    UMI_ARRAY_OF(umi_object_range) objects;
    umi_indices first_children; /* for each target, the first that its shape named */
    size_t
        first_context_fields; /* those after them were named only for an object's later contexts */
    bool has_kind[UM_FIELD_KEEP_ + 1], has_loose_fields, enters_arenas, contexts_vary;
} umi_graph;

static inline const umi_site *umi_site_of(const umi_graph *graph, size_t field) {
    return field == UMI_ROOT ? &graph->root_site
                             : &graph->sites.items[graph->fields.items[field].site];
}

static inline size_t umi_element_size(const umi_graph *graph, const umi_target *target) {
    if (target->is_one)
        return target->bytes;
    const umi_site *site = umi_site_of(graph, target->field);
    return umi_max(site->kind == UM_FIELD_SIZED_ ? target->bytes : site->element_size, 1);
}

static inline int64_t umi_first_index(const umi_graph *graph, size_t field) {
    const umi_based_field *low = graph->based_fields.items;
    for (size_t count = graph->based_fields.count; count > 1; count -= count / 2)
        low += low[count / 2].field <= field ? count / 2 : 0;
    return graph->based_fields.count && low->field == field ? low->first : 0;
}

static inline um_status umi_sort_fields(const umi_graph *graph, umi_sort_entries *sorted) {
    return umi_sort_by_address(
        (umi_sort_input){graph->fields.items, graph->fields.count, sizeof(umi_field), false},
        sorted);
}

/* ---- Walks ---- */

typedef struct umi_root {
    const void *start;
    size_t count, size;
    um_shape *shape;
    const void *context;
} umi_root;

/* Fills a graph breadth first. The caller frees it, even after a failure. It uses each arena that
 * it enters, and tests a pointer into one before anything reads through it. Others are trusted. */
um_status umi_walk(umi_use *use, const umi_root *root, umi_graph *graph);
void umi_graph_free(umi_graph *graph);

/* Sums over the fields that are not NULL, from which an image's fingerprint is made. Each field has
 * a weight, which is a hash of its place in the image. */
enum { UMI_NEAR_SITES = 64 };

typedef struct umi_tally {
    /* The sum of the weights for each text, which is the key's tag, and each `traits`. */
    umi_hash_entry near[UMI_NEAR_SITES]; /* by the text's address */
    umi_hash_table others;               /* those whose place in `near` was taken */
    uint64_t bytes, weighted_bytes;      /* of the targets */
} umi_tally;

static inline uint64_t umi_weight_at(size_t offset) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15), spread = (offset + 1) * golden;
    const uint64_t mixed = (spread ^ spread >> 32) * golden;
    return mixed ^ mixed >> 32;
}

static inline um_status umi_tally_field(umi_tally *tally, const char *text, uint64_t traits,
                                        uint64_t weight) {
    const umi_hash_key site = {traits, (uintptr_t)text};
    umi_hash_entry *entry = &tally->near[site.tag % UMI_NEAR_SITES];
    if (!entry->key.tag)
        entry->key = site;
    if (!umi_same_key(entry->key, site) && !(entry = umi_hash_find_or_add(&tally->others, site)))
        return UM_ERROR_MEMORY;
    entry->value += weight;
    return UM_OK;
}

static inline void umi_tally_bytes(umi_tally *tally, size_t bytes, uint64_t weight) {
    tally->bytes += bytes;
    tally->weighted_bytes += bytes * weight;
}

/* Uses the arena that an original lies in, and gives the bytes that are allocated from there, which
 * may be none, or SIZE_MAX outside arenas. It fails if the host cannot read there at all. The
 * second call words a lack of room. Their messages follow a field path. */
um_status umi_original_room(umi_use *use, uintptr_t start, size_t *room);
um_status umi_fail_for_room(umi_use *use, uintptr_t start, size_t bytes) __attribute__((cold));
#define UMI_GONE                                                                                   \
    "is freed memory, of an arena that was reset, trimmed or destroyed; keep originals for as "    \
    "long as they are used"

enum { UMI_HELPERS = 96 }; /* several for each thread, since they take unequal times */

typedef um_forecast_ umi_forecast;

static inline uintptr_t umi_forecast_field(uintptr_t field, uint64_t kind) {
    return field ^ kind << 56;
}

static inline bool umi_comes_true(const umi_forecast *next, const void *field, uint64_t kind) {
    return next->field == umi_forecast_field((uintptr_t)field, kind) &&
           memcmp(field, &next->value, sizeof(void *)) == 0;
}

/* A walk that keeps only the objects that it has yet to visit, and leaves each pointer to these. */
typedef struct umi_replay {
    /* The target starts `before` bytes after the pointer. Sets *follow if it may be read. */
    um_status (*field)(struct umi_replay *self, const void *field, um_field_kind_ kind,
                       size_t before, bool *follow);
    /* Then judges its length. Sets *descend if its shape is to run. */
    um_status (*extent)(struct umi_replay *self, size_t bytes, bool *descend);
    umi_use *use; /* for the arenas that a shape looks into */
    /* Unless the first is NULL, shapes may run on several threads. It gives a helper, on that
     * helper's thread, a replay of its own. The second takes back one that had no failure. */
    struct umi_replay *(*lend)(const struct umi_replay *self, size_t helper);
    um_status (*settle)(struct umi_replay *self, struct umi_replay *lent);
    const umi_forecast *next; /* the walk takes those that come true; the last has no field */
    size_t pointers;          /* that the structure had */
    size_t room;              /* from `field`: how much may be read */
    bool records; /* it keeps everything after all, so that a failure has a field path */
} umi_replay;

um_status umi_walk_replayed(const umi_root *root, umi_replay *replay);

/* The range that a confined walk may not leave. It holds the root. */
typedef struct umi_confines {
    uintptr_t start;
    size_t bytes;
    bool first_context_only; /* of a shared object */
    umi_tally tally; /* the walk adds to it; the caller frees its table, even after a failure */
} umi_confines;

/* Fails unless every pointer leads to aligned memory within the range, and every dropped or kept
 * pointer is NULL. A quick walk goes depth first, and keeps only the objects that it has yet to
 * visit. So its failures have no field path, and are not final. */
um_status umi_walk_confined(const umi_root *root, umi_confines *confines, bool quick);

typedef enum umi_audit_purpose {
    UMI_AUDIT_FOR_KERNELS, /* an address that a kernel can use may go unnamed */
    UMI_AUDIT_FOR_IMAGE,   /* none may */
    UMI_AUDIT_EVERY_WORD   /* as for kernels, but each word is judged alone, and in any shape */
} umi_audit_purpose;

/* Fails if a member of the objects that the graph lists holds addresses that no macro named. */
um_status umi_audit(umi_graph *graph, umi_audit_purpose purpose);

/* Fails with "<field path> <problem>". */
um_status umi_fail_at(const umi_graph *graph, size_t field, um_status status, const char *format,
                      ...) __attribute__((cold, format(printf, 4, 5)));

/* ---- Memory that a structure lies in ---- */

/* A loop over scattered objects prefetches this many at once, a batch ahead. A prefetch holds the
 * CPU until its page is looked up, so only those that come in a burst overlap. */
enum { UMI_BATCH = 32 };

/* GCC deletes a call of a function that only prefetches, as if it had no effect. The empty
 * statement is one. */
static inline void umi_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2);
    __asm__ volatile("");
}

/* A field may be misaligned, in a packed struct. */
static inline uintptr_t umi_load_pointer(const void *field) {
    uintptr_t value;
    memcpy(&value, field, sizeof value);
    return value;
}

static inline void umi_store_pointer(void *field, uintptr_t value) {
    memcpy(field, &value, sizeof value);
}

static inline bool umi_holds_field(uintptr_t start, size_t bytes, uintptr_t address) {
    return bytes >= sizeof(void *) && address - start <= bytes - sizeof(void *);
}

#endif
