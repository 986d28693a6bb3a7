/* um_pack and um_save: a one-way clone, written for the address 0 so that its pointers are offsets,
 * between a header and the table of those pointers. */
#include "image.h"
#include "rows/rows.h"

#include <stdlib.h>
#include <umnest/image.h>

static um_status refuse_kept_pointers(const umi_graph *graph) {
    for (size_t i = 0; graph->has_kind[UM_FIELD_KEEP_] && i < graph->fields.count; i++) {
        const umi_site *site = umi_site_of(graph, i);
        if (site->kind == UM_FIELD_KEEP_ && !umi_keeps_number(site->kind, site->alignment) &&
            umi_load_pointer((const void *)graph->fields.items[i].address))
            return umi_fail_at(graph, i, UM_ERROR_POINTER,
                               "is kept, and an image can hold neither its address nor what it "
                               "leads to; name that with UM_ARRAY to save it, or use UM_DROP to "
                               "load it as NULL");
    }
    return UM_OK;
}

/* Adds a target to the header, and refuses now what a load would refuse later. */
static um_status count_target(const umi_layout *layout, const umi_target *target,
                              umi_image_header *header, umi_tally *tally) {
    const umi_site *site = umi_site_of(&layout->graph, target->field);
    const bool is_root = target->field == UMI_ROOT;
    size_t alignment = is_root ? umi_root_alignment(site->element_size) : site->alignment;
    if ((target->bytes || site->kind == UM_FIELD_LINK_) && alignment &&
        umi_offset_in(layout, target, target->start) % alignment)
        return umi_fail_at(&layout->graph, target->field, UM_ERROR_POINTER,
                           "is misaligned: its type needs a multiple of %zu, and %p is none; round "
                           "the offset that made it up",
                           alignment, (void *)target->start);
    size_t shift = 0;
    UMI_TRY(umi_bytes((size_t)llabs(umi_first_index(&layout->graph, target->field)),
                      site->element_size, &shift));
    header->margin = umi_max(header->margin, shift);
    /* A load tallies each object for its first context only. */
    if (is_root || target->field >= layout->graph.first_context_fields)
        return UM_OK;
    const uint64_t weight = umi_weight_at(umi_field_offset(layout, target->field));
    umi_tally_bytes(tally, target->bytes, weight);
    return umi_tally_field(tally, site->text, (uint64_t)site->element << 32, weight);
}

static um_status describe(const umi_layout *layout, const umi_root *root,
                          umi_image_header *header) {
    const umi_target *first = layout->graph.targets.items;
    if (layout->alignment > UMI_IMAGE_MOST_ALIGNMENT)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "a type in the structure is aligned to %zu bytes, and an image's limit is "
                        "%d; align it less",
                        layout->alignment, UMI_IMAGE_MOST_ALIGNMENT);
    *header = (umi_image_header){.alignment = (uint32_t)layout->alignment,
                                 .root_size = root->size,
                                 .root_count = root->count,
                                 .root_offset = umi_offset_in(layout, first, first->start),
                                 .data_bytes = layout->bytes};
    umi_tally tally = {0};
    um_status status = UM_OK;
    for (size_t i = 0; i < layout->graph.targets.count && status == UM_OK; i++)
        status = count_target(layout, &layout->graph.targets.items[i], header, &tally);
    header->named_bytes = tally.bytes;
    header->fingerprint = umi_fingerprint_of(&tally);
    umi_hash_free(&tally.others);
    return status;
}

static um_status pack(const umi_root *root, umi_use *use, umi_layout *layout, void **image,
                      size_t *bytes) {
    umi_image_header header;
    UMI_TRY(umi_walk(use, root, &layout->graph));
    UMI_TRY(umi_audit(&layout->graph, UMI_AUDIT_FOR_IMAGE));
    UMI_TRY(umi_join(layout));
    UMI_TRY(refuse_kept_pointers(&layout->graph));
    UMI_TRY(umi_lay_out(layout));
    UMI_TRY(describe(layout, root, &header));
    return umi_image_write(layout, &header, image, bytes);
}

um_status um_pack(void **image, size_t *bytes, const void *root, size_t count, size_t size,
                  um_shape *shape, const void *context) {
    if (!image || !bytes)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "`%s` is NULL; pass where the result should go",
                        image ? "bytes" : "image");
    umi_use use = {0};
    umi_layout layout = {.graph = {.lists_objects = true, .lists_children = true},
                         .one_way = true,
                         .for_image = true};
    umi_trace_begin("pack", umi_arena_name(umi_arena_holding(root)), count * size);
    umi_team_begin();
    um_status status =
        pack(&(umi_root){root, count, size, shape, context}, &use, &layout, image, bytes);
    umi_team_end();
    umi_layout_free(&layout);
    umi_trace_end();
    return umi_use_end(&use, status);
}

um_status um_save(const char *path, const void *root, size_t count, size_t size, um_shape *shape,
                  const void *context) {
    if (!path || !*path)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the path is NULL or empty; name a file");
    void *image = NULL;
    size_t bytes = 0;
    UMI_TRY(um_pack(&image, &bytes, root, count, size, shape, context));
    um_status status = umi_replace_file(path, image, bytes);
    free(image);
    return status;
}
