/* The table of an image's pointers. For each, from the first to the last, it has the gap since the
 * end of the one before: seven bits to a byte, low bits first, with the high bit set if more
 * follow. So most pointers cost one byte, they may lie at any byte, and no table can make two
 * overlap. */
#include "image/image.h"

#include <stdlib.h>

enum { DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS, MOST_DIGITS = 7, WORD_BITS = 64 };

static bool is_marked(const umi_pointer_map *map, size_t offset) {
    return map->words[offset / WORD_BITS] >> offset % WORD_BITS & 1;
}

/* Whether a marked pointer shares bytes with one at this offset, but starts elsewhere. */
static bool is_straddled(const umi_pointer_map *map, size_t offset) {
    for (size_t step = 1; step < sizeof(void *); step++)
        if (is_marked(map, offset + step) || (step <= offset && is_marked(map, offset - step)))
            return true;
    return false;
}

/* Shapes that disagree about a member, as two might about a union, would make an image that they
 * could not load. Only a misaligned pointer can straddle another. */
static um_status refuse_conflicts(const umi_graph *graph, const umi_pointer_map *map) {
    for (size_t field = 0; field < graph->fields.count; field++) {
        size_t offset = umi_field_offset(graph, field);
        bool is_left_out = umi_is_left_out(graph, umi_site_of(graph, field)->kind);
        if ((is_left_out && is_marked(map, offset)) ||
            ((is_left_out || offset % sizeof(void *)) && is_straddled(map, offset)))
            return umi_fail_at(graph, field, UM_ERROR_POINTER,
                               "shares its bytes with a pointer that is named in another way; "
                               "name each member once");
    }
    return UM_OK;
}

um_status umi_pointer_map_create(const umi_graph *graph, umi_pointer_map *map) {
    if (graph->targets.count == 1)
        return UM_OK;
    map->count = graph->bytes / WORD_BITS + 1;
    map->words = calloc(map->count, sizeof *map->words);
    if (!map->words)
        return UMI_FAIL_HOST_MEMORY();
    for (size_t i = 1; i < graph->targets.count; i++) {
        size_t offset = umi_field_offset(graph, graph->targets.items[i].field);
        map->words[offset / WORD_BITS] |= UINT64_C(1) << offset % WORD_BITS;
    }
    return refuse_conflicts(graph, map);
}

size_t umi_pointer_table_write(const umi_pointer_map *map, unsigned char *table) {
    size_t bytes = 0, end = 0;
    for (size_t i = 0; i < map->count; i++)
        for (uint64_t word = map->words[i]; word; word &= word - 1) {
            size_t offset = i * WORD_BITS + (size_t)__builtin_ctzll(word), gap = offset - end;
            do {
                if (table)
                    table[bytes] = (unsigned char)(gap % MORE | (gap < MORE ? 0 : MORE));
                bytes++;
                gap /= MORE;
            } while (gap);
            end = offset + sizeof(void *);
        }
    return bytes;
}

static inline bool read_gap(const unsigned char **next, const unsigned char *end, size_t *gap) {
    *gap = 0;
    for (unsigned digit = 0; digit < MOST_DIGITS && *next < end; digit++) {
        size_t byte = *(*next)++;
        *gap |= byte % MORE << digit * DIGIT_BITS;
        if (byte < MORE)
            return true;
    }
    return false;
}

um_status umi_pointer_table_apply(const umi_image_header *header, const unsigned char *table,
                                  char *data) {
    const size_t bytes = header->data_bytes, margin = header->margin;
    const unsigned char *end = table + header->table_bytes;
    for (size_t at = 0, gap = 0; table < end; at += gap + sizeof(void *)) {
        if (!read_gap(&table, end, &gap) || gap + sizeof(void *) > bytes - at)
            return UMI_FAIL_DAMAGED("its table lists a pointer outside its data");
        uintptr_t offset = umi_load_pointer(data + at + gap);
        if (offset + margin > bytes + 2 * margin) /* a negative offset wraps round to a small one */
            return UMI_FAIL_DAMAGED("it has an offset that leads outside its data");
        umi_store_pointer(data + at + gap, (uintptr_t)data + offset);
    }
    return UM_OK;
}
