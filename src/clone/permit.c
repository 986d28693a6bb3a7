/* What um_read and um_write may do to a clone. They translate nothing, so they must keep within one
 * piece, and leave each side's pointers leading to that side. */
#include "record.h"

static um_status judge_written_pointer(const umi_origin_table *table, size_t field, uintptr_t value,
                                       bool from_original) {
    const uintptr_t start = value + umi_bytes_before_first(table, &table->fields, field);
    if (!value || (umi_origin_site(table, field)->kind == UM_FIELD_DROP_ && !from_original))
        return UM_OK;
    for (const umi_origin_table *holder = table; holder; holder = holder->lender)
        if (start - (uintptr_t)holder->base < holder->bytes)
            return UM_OK;
    umi_location location;
    UMI_TRY(umi_locate((const void *)start, &location));
    if (!umi_location_fault(&location) && !umi_copied_address(table, start, false))
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER,
                    "um_write would put %p, which is an original or out of a kernel's reach, in a "
                    "clone's pointer (%s); use um_clone_push_part, which translates pointers",
                    (void *)value, umi_origin_site(table, field)->text);
}

um_status umi_clone_permit(const umi_record *record, const umi_exchange *exchange) {
    const umi_origin_table *table = (const umi_origin_table *)record;
    const size_t begin = (size_t)(exchange->range.start - table->base);
    const size_t end = begin + exchange->range.bytes;
    const umi_piece piece = umi_piece_at(&table->pieces, umi_piece_before_offset(table, begin, 0));
    if (begin < piece.offset || end > piece.offset + piece.bytes)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s: %zu bytes from offset %td leave a clone's piece of %zu; name a range "
                        "inside one of its arrays or structs",
                        exchange->call, end - begin, (ptrdiff_t)(begin - piece.offset),
                        piece.bytes);
    const size_t first = umi_field_past(table, begin),
                 last = umi_field_from_offset(table, end, first);
    const bool is_original = (uintptr_t)exchange->host - piece.start < piece.bytes;
    if (!exchange->writes)
        return first < last && is_original
                   ? UMI_FAIL(UM_ERROR_POINTER,
                              "um_read would put a clone's pointer (%s) in its original; use "
                              "um_clone_pull_part, which translates pointers",
                              umi_origin_site(table, first)->text)
                   : UM_OK;
    for (size_t field = first; field < last; field++) {
        const size_t offset = umi_cell(&table->fields.offsets, field);
        if (!umi_holds_field(begin, end - begin, offset))
            return UMI_FAIL(UM_ERROR_POINTER,
                            "um_write would cut a clone's pointer (%s) in two; take all of it or "
                            "none",
                            umi_origin_site(table, field)->text);
        UMI_TRY(judge_written_pointer(
            table, field, umi_load_pointer(exchange->host + offset - begin), is_original));
    }
    return UM_OK;
}
