/* Lists which bytes of a clone its shapes depend on, for pulls and pushes of parts: objects with a
 * shape, strings, and what may hold lengths. Most clones have no use for that, so it is read from
 * the transcript when the first part comes. */
#include "record.h"

typedef struct describer {
    const umi_origin_table *table;
    size_t near; /* the piece of the latest description */
} describer;

/* Objects that are alike need only one description if they are in step within a piece, as those of
 * a pool are, or if they go on from the end of one piece to the start of the next. */
static bool continues(describer *self, const umi_description *last, const umi_description *next) {
    if (last->shape != next->shape || last->context != next->context ||
        last->object_size != next->object_size || next->offset < last->offset)
        return false;
    self->near = umi_piece_before_offset(self->table, next->offset, self->near);
    const size_t start = umi_cell(&self->table->pieces.offsets, self->near);
    const size_t end = last->offset + last->bytes;
    const size_t distance = next->offset - umi_max(last->offset, start);
    if (end > start)
        return next->offset <= end && (next->shape ? distance % next->object_size : distance) == 0;
    const umi_piece before = umi_piece_at(&self->table->pieces, self->near - 1);
    return next->offset == start && end == before.offset + before.bytes;
}

static um_status add_objects(describer *self, umi_descriptions *all, umi_description next) {
    umi_description *last = all->count ? &all->items[all->count - 1] : NULL;
    if (!last || !continues(self, last, &next))
        return UMI_APPEND(all, next);
    last->bytes = umi_max(last->bytes, next.offset + next.bytes - last->offset);
    return UM_OK;
}

/* A sized object often holds its own length, and an array beside a table those of its rows. Reals
 * do not, nor does what looks like a table of pointers. */
static bool may_hold_lengths(const umi_site *site, uint64_t code) {
    if (site->loose || site->kind != UM_FIELD_ARRAY_)
        return site->kind == UM_FIELD_SIZED_ && !site->loose;
    return code & UMI_BESIDE_TABLE && site->element != UM_ELEMENT_((float *)NULL) &&
           site->element != UM_ELEMENT_((double *)NULL) &&
           !(site->element == UM_ELEMENT_OTHER_ && site->element_size == sizeof(void *) &&
             site->alignment == sizeof(void *));
}

static um_status list(describer *self, const umi_clone *clone, umi_descriptions *objects,
                      umi_descriptions *lengths) {
    const umi_transcript *transcript = clone->transcript;
    const umi_root *root = &clone->root;
    const size_t root_offset = (size_t)(clone->cloned_root - self->table->base);
    if (root->shape && root->count)
        UMI_TRY(UMI_APPEND(
            objects, (umi_description){root_offset, root->count * root->size, .shape = root->shape,
                                       .context = root->context, .object_size = root->size}));
    const umi_unshared_ranges *unshared = &transcript->unshared;
    size_t shaped = 0, passed = 0;
    for (umi_step_reader step = {0}; umi_read_step(self->table, transcript, &step);) {
        const umi_piece target = step.target;
        const umi_site *site = umi_site_in(self->table, step.code);
        const size_t shape = umi_shape_in(self->table, step.code);
        umi_description next = {.offset = target.offset, .bytes = target.bytes};
        if (shape) {
            next.shape = transcript->shapes.items[shape - 1].run;
            next.context = transcript->contexts.cells
                               ? (const void *)umi_cell(&transcript->contexts, shaped++)
                               : transcript->shapes.items[shape - 1].context;
            next.object_size = site->kind == UM_FIELD_SIZED_ ? target.bytes : site->element_size;
        }
        bool is_repeat = step.code & UMI_IS_SHARED && !transcript->shapes.items[shape - 1].varies;
        for (; passed < unshared->count && unshared->items[passed].field < step.end; passed++)
            is_repeat = false;
        if (target.bytes && !is_repeat && (shape || site->kind == UM_FIELD_STRING_))
            UMI_TRY(add_objects(self, objects, next));
        next.naming_field = umi_cell(&transcript->steps.offsets, step.end - 1);
        if (target.bytes && may_hold_lengths(site, step.code))
            UMI_TRY(UMI_APPEND(lengths, next));
    }
    return UM_OK;
}

/* Objects may merge once they are in order. */
static um_status sort(describer *self, const umi_descriptions *listed, bool are_objects,
                      umi_descriptions *sorted) {
    umi_sort_entries order = {0};
    um_status status = umi_sort_by_address(
        (umi_sort_input){listed->items, listed->count, sizeof(umi_description), false}, &order);
    for (size_t i = 0, furthest = 0; status == UM_OK && i < listed->count; i++) {
        const umi_description next = listed->items[order.items[i].index];
        if (are_objects)
            status = add_objects(self, sorted, next);
        else
            status = UMI_APPEND(sorted, next);
        furthest = umi_max(furthest, next.offset + next.bytes);
        if (status == UM_OK)
            sorted->items[sorted->count - 1].furthest = furthest;
    }
    UMI_FREE_ITEMS(&order, items);
    return status;
}

um_status umi_describe(umi_clone *clone) {
    if (clone->is_described)
        return UM_OK;
    describer self = {&clone->origins, 0};
    umi_descriptions objects = {0}, lengths = {0};
    clone->objects.count = clone->lengths.count = 0; /* after a failure */
    um_status status = list(&self, clone, &objects, &lengths);
    if (status == UM_OK)
        status = sort(&self, &objects, true, &clone->objects);
    if (status == UM_OK)
        status = sort(&self, &lengths, false, &clone->lengths);
    UMI_FREE_ITEMS(&objects, items);
    UMI_FREE_ITEMS(&lengths, items);
    UMI_TRY(status);
    umi_record_grow(clone->arena, &clone->origins.record,
                    (clone->objects.count + clone->lengths.count) * sizeof(umi_description));
    clone->is_described = true;
    return UM_OK;
}

const umi_description *umi_next_description(const umi_descriptions *all, size_t begin, size_t end,
                                            const umi_description *after) {
    size_t row = after ? (size_t)(after - all->items) : 0;
    for (size_t count = after ? 0 : all->count + 1; count > 1; count -= count / 2)
        row += all->items[row + count / 2 - 1].offset < end ? count / 2 : 0;
    while (row && all->items[--row].furthest > begin)
        if (all->items[row].offset + all->items[row].bytes > begin)
            return &all->items[row];
    return NULL;
}
