/* What a clone remembers for pulls and pushes: its pieces and its fields, each by rising offset.
 *
 * A structure may have as many pointers as it has words of data, so the ledger is kept in columns
 * whose numbers take only the bytes that their range needs: about 19 for a pointer and its piece.
 */
#ifndef UMNEST_SRC_LEDGER_H
#define UMNEST_SRC_LEDGER_H

#include "clone/graph.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a column keeps the low bytes first");

typedef struct umi_column {
    char *cells;
    size_t width; /* in bytes; 0 if all the numbers are equal */
    uint64_t mask, least;
} umi_column;

typedef struct umi_ledger {
    size_t piece_count, field_count;
    umi_column starts, offsets; /* of the pieces; a last offset is the clone's size */
    umi_column gaps;            /* after each piece */
    umi_column by_address;      /* the pieces' numbers, by rising start */
    umi_column field_offsets, field_sites, field_firsts;
    umi_site *sites; /* the start of the one allocation */
    size_t site_count;
    size_t bytes; /* of that allocation */
} umi_ledger;

static inline uint64_t umi_cell(const umi_column *column, size_t row) {
    uint64_t word;
    memcpy(&word, column->cells + row * column->width, sizeof word);
    return (word & column->mask) + column->least;
}

static inline umi_piece umi_ledger_piece(const umi_ledger *ledger, size_t number) {
    size_t offset = umi_cell(&ledger->offsets, number);
    size_t end = umi_cell(&ledger->offsets, number + 1) - umi_cell(&ledger->gaps, number);
    return (umi_piece){umi_cell(&ledger->starts, number), end - offset, offset};
}

static inline const umi_site *umi_ledger_site(const umi_ledger *ledger, size_t field) {
    return &ledger->sites[umi_cell(&ledger->field_sites, field)];
}

/* How far a one-based pointer, or the like, lies before its target. */
static inline size_t umi_bytes_before_first(const umi_ledger *ledger, size_t field) {
    return umi_cell(&ledger->field_firsts, field) * umi_ledger_site(ledger, field)->element_size;
}

/* Writes the ledger of a graph that is laid out, and spoils the graph's fields. `meanwhile` is
 * other work that reads the graph, and runs beside this if there are threads to spare. A failure
 * leaves nothing to free, and may have skipped that work. */
um_status umi_ledger_write(umi_ledger *ledger, umi_graph *graph, void (*meanwhile)(void *),
                           void *argument);
void umi_ledger_free(umi_ledger *ledger);

/* These searches cost the logarithm of the answer's distance from `near`. */

/* The last piece that starts at or before an offset, or else the first. */
size_t umi_piece_before_offset(const umi_ledger *ledger, size_t offset, size_t near);
/* The first field at or after an offset, or field_count. */
size_t umi_field_from_offset(const umi_ledger *ledger, size_t offset, size_t near);

/* The last piece whose original starts at or before an address, or else the first. */
size_t umi_piece_before_address(const umi_ledger *ledger, uintptr_t address);

#endif
