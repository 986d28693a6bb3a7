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
 * whose numbers take only the bytes that they need: about 19 for a pointer and its piece. */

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

typedef struct umi_piece_columns {
    umi_column starts, offsets, sizes;
} umi_piece_columns;

typedef struct umi_field_columns {
    umi_column offsets, codes, firsts;
} umi_field_columns;

/* A field's code has these flags, above them its target's shape, and above that its site. */
enum {
    UMI_OPENS_PIECE = 1,  /* its target stands for the next piece */
    UMI_HAS_OTHER = 2,    /* its target is not that whole piece, but the transcript's next other */
    UMI_IS_SHARED = 4,    /* earlier targets had some of its objects */
    UMI_BESIDE_TABLE = 8, /* its shape also named a loose field */
    UMI_FLAG_BITS = 4
};

typedef UMI_ARRAY_OF(umi_site) umi_sites;

/* Pieces and fields are each numbered by rising offset. A one-way copy has neither. */
typedef struct umi_origin_table {
    umi_record record; /* what the arena keeps with an allocation whose role is UMI_CLONE */
    char *base;        /* of the copy */
    size_t bytes;
    const struct umi_origin_table *lender; /* of an earlier copy that this one points into */
    size_t piece_count, field_count;
    umi_piece_columns pieces; /* a last offset is the copy's size */
    umi_column by_address;    /* the pieces' numbers, by rising start */
    umi_field_columns fields;
    umi_sites sites;
    unsigned site_shift; /* in a code */
} umi_origin_table;

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a column keeps the low bytes first");

static inline uint64_t umi_cell(const umi_column *column, size_t row) {
    uint64_t word;
    memcpy(&word, column->cells + row * column->width, sizeof word);
    return (word & column->mask) + column->least;
}

static inline umi_piece umi_piece_at(const umi_piece_columns *pieces, size_t number) {
    return (umi_piece){umi_cell(&pieces->starts, number), umi_cell(&pieces->sizes, number),
                       umi_cell(&pieces->offsets, number)};
}

static inline const umi_site *umi_site_in(const umi_origin_table *table, uint64_t code) {
    return &table->sites.items[code >> table->site_shift];
}

static inline const umi_site *umi_origin_site(const umi_origin_table *table, size_t field) {
    return umi_site_in(table, umi_cell(&table->fields.codes, field));
}

/* How far a one-based pointer, or the like, lies before its target. `rows` are the table's fields
 * or a transcript's steps. */
static inline size_t umi_bytes_before_first(const umi_origin_table *table,
                                            const umi_field_columns *rows, size_t row) {
    return umi_cell(&rows->firsts, row) *
           umi_site_in(table, umi_cell(&rows->codes, row))->element_size;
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
/* A context that was copied has the kernels' counts in the copy. */
const void *umi_context_in_copy(const umi_origin_table *table, const void *context);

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
    uint8_t is_shared : 1;   /* earlier targets had some of its objects */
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
    bool is_shared;      /* one of its targets is */
} umi_known_shape;

typedef UMI_ARRAY_OF(umi_known_shape) umi_known_shapes;

/* Objects of a shared target that no earlier one had. */
typedef struct umi_unshared {
    size_t offset, bytes; /* in the target */
    uint32_t field;
} umi_unshared;

typedef UMI_ARRAY_OF(umi_unshared) umi_unshared_ranges;

typedef struct umi_graph {
    /* The caller sets these in a zeroed graph. */
    bool lists_objects, lists_children;
    bool parallel;                  /* shapes may run on several threads */
    const umi_origin_table *lender; /* what this has is borrowed, and its shapes do not run */

    umi_site root_site;
    umi_sites sites;
    umi_known_shapes shapes; /* a target numbers them from 1 */
    UMI_ARRAY_OF(umi_field) fields;
    UMI_ARRAY_OF(umi_target) targets;           /* the root, and then by rising field */
    UMI_ARRAY_OF(umi_based_field) based_fields; /* by rising field */
    UMI_ARRAY_OF(umi_object_range) objects;
    umi_unshared_ranges unshared; /* by rising field */
    umi_indices first_children;   /* for each target, the first that its shape named */
    size_t first_context_fields;  /* the others were named only for later contexts */
    bool has_kind[UM_FIELD_KEEP_ + 1], has_loose_fields, enters_arenas;
    bool contexts_vary, has_other_contexts; /* of any shape, and of one that is shared */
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

/* Callbacks that judge each pointer before the walk reads through it. A message says only what is
 * wrong, as in "is freed memory", and the walk puts the field path before it. */
typedef struct umi_inspector {
    /* May the host read the loose field stored there? Its target starts `before` bytes after its
     * value. */
    um_status (*field)(struct umi_inspector *self, const umi_site *site, uintptr_t address,
                       size_t before);
    /* Judges where a field leads, and then how far. The root's site has no text, and the text is
     * empty where a shape only asks whether it can read there. */
    um_status (*pointer)(struct umi_inspector *self, const umi_site *site, uintptr_t start);
    um_status (*extent)(struct umi_inspector *self, const umi_site *site, uintptr_t start,
                        size_t bytes);
    bool replays; /* `field` gets every field and sets `readable`, and messages get no path */
    /* What the first two found. */
    bool readable;
    size_t room;
    /* What `extent` wants: the target recorded as empty, and its macro false, or only no shape. */
    bool empties, prunes;
} umi_inspector;

/* umi_walk, with an inspector in place of trust. */
um_status umi_walk_inspected(const umi_root *root, umi_inspector *inspector, umi_graph *graph);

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

/* ---- The transcript: what the walk that made a copy named, in its order. ----
 *
 * Each macro is a *step*. Most often the steps are the origin table's fields and their targets are
 * its pieces, so they need no columns of their own. */

enum { UMI_BLOCK = 256 }; /* of steps */

typedef struct umi_target_counts {
    uint32_t pieces, others;
} umi_target_counts;

typedef struct umi_transcript {
    size_t step_count, other_count;
    umi_field_columns steps;
    umi_piece_columns others;
    UMI_ARRAY_OF(umi_target_counts) before; /* each block, and after the last */
    umi_known_shapes shapes;
    umi_column contexts; /* of the targets with a shape; it has no cells if no shape has several */
    umi_unshared_ranges unshared;
    bool is_whole; /* nothing is borrowed, and no object ran for a second context */
} umi_transcript;

static inline size_t umi_shape_in(const umi_origin_table *table, uint64_t code) {
    return (code & ((UINT64_C(1) << table->site_shift) - 1)) >> UMI_FLAG_BITS;
}

static inline bool umi_has_target(uint64_t code) {
    return code & (UMI_OPENS_PIECE | UMI_HAS_OTHER);
}

/* The target of a step that has one. *at counts those of the steps before, and then this too. */
static inline umi_piece umi_take_target(const umi_piece_columns *pieces,
                                        const umi_piece_columns *others, uint64_t code,
                                        umi_target_counts *at) {
    at->pieces += code & UMI_OPENS_PIECE;
    return code & UMI_HAS_OTHER ? umi_piece_at(others, at->others++)
                                : umi_piece_at(pieces, at->pieces - 1);
}

/* Goes through the steps that have a target. It starts zeroed. */
typedef struct umi_step_reader {
    size_t end; /* the number after the latest step's */
    umi_target_counts at;
    uint64_t code;
    umi_piece target;
} umi_step_reader;

bool umi_read_step(const umi_origin_table *table, const umi_transcript *transcript,
                   umi_step_reader *reader);

/* A step that is not as the transcript has it. Its pieces are 0, the root's, where it has none. */
typedef struct umi_difference {
    uint32_t step;
    uint32_t piece_then, piece_now;
    size_t bytes; /* now */
} umi_difference;

typedef UMI_ARRAY_OF(umi_difference) umi_differences;

/* Runs the shapes on the originals or on their copy, against the transcript. The caller frees the
 * arrays. */
typedef struct umi_quick_replay {
    const umi_origin_table *table;
    const umi_transcript *transcript;
    umi_use *use;
    bool parallel, pushes;
    bool in_copy;     /* in the latest call */
    umi_column sizes; /* what the originals lead to of each piece; at first the table's */
    UMI_ARRAY_OF(uint64_t) fallen; /* its cells, if that is less */
    umi_differences differences;   /* of both sides. Only at these may their pointers disagree */
} umi_quick_replay;

/* True if all is as it was copied, but that arrays of plain values may have become shorter or
 * changed places. Otherwise it tells nothing, and leaves no message. The originals come first. */
bool umi_replay_quickly(umi_quick_replay *replay, const umi_root *root, bool in_copy);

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
