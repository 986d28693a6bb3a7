/* Decides whether a pull or a push is safe: see replay.h.
 *
 * The originals are replayed in both directions, since only what they lead to is known to be alive.
 * A pull then replays the clone, which must keep within that. A quick replay settles a structure
 * that is as it was cloned. For any other, this file inspects a walk, and looks each field up. */
#include "replay.h"

#include <stdio.h>

#define NO_ROW SIZE_MAX
#define STRAY "now leads outside the structure, so nothing was written; "
#define LET_GO                                                                                     \
    "leads in the clone to memory that the originals have let go of, which may be freed, so "      \
    "nothing was written; push after such a change, and let a shape name the capacity if kernels " \
    "raise its count"
#define OTHER_MEMBER                                                                               \
    "is not the member that was cloned, as when a union changes, so nothing was written; make a "  \
    "new clone, or build the structure in the arena"

/* An address in a piece of a clone or of its lenders, or just past one. */
typedef struct place {
    const umi_origin_table *holder; /* NULL for none */
    size_t number, room;
    uintptr_t original, cloned;
} place;

typedef struct replayer {
    umi_inspector inspector;
    umi_update *update;
    const umi_origin_table *table;
    umi_extents *reached; /* gets what the shapes lead to, unless it is NULL */
    bool in_clone;        /* the side that is replayed */
    bool translates;      /* it finds a whole update's changes on the way */
    bool descends;        /* shapes run on the targets too */
    bool is_confined;     /* to what is alive */
    size_t row;           /* of the latest field */
    umi_piece holding;    /* the piece that it is in */
    size_t holder;        /* the number of that */
    size_t near[2];       /* those of the latest target's piece and the latest link's */
    place target;
    size_t room;      /* that may be read there */
    uintptr_t field;  /* the original of the latest field, or 0 for the root */
    uintptr_t sought; /* the field that has a problem, until a search for its path meets it */
    const char *problem;
} replayer;

/* ---- Translating addresses ---- */

static inline bool find_in_clone(const umi_origin_table *own, uintptr_t address, size_t near,
                                 place *found) {
    const umi_origin_table *holder = own;
    while (holder && address - (uintptr_t)holder->base >= holder->bytes)
        holder = holder->lender;
    if (!holder)
        return false;
    const size_t offset = address - (uintptr_t)holder->base;
    const size_t number =
        near + 1 < holder->piece_count && umi_cell(&holder->pieces.offsets, near + 1) == offset
            ? near + 1
            : umi_piece_before_offset(holder, offset, near);
    const umi_piece piece = umi_piece_at(&holder->pieces, number);
    const size_t inside = offset - piece.offset;
    *found = (place){holder, number, piece.bytes - inside, piece.start + inside, address};
    return inside <= piece.bytes;
}

static bool find_in_originals(const umi_origin_table *own, uintptr_t original, size_t near,
                              place *found) {
    const bool follows = !own->lender && near + 1 < own->piece_count &&
                         umi_cell(&own->pieces.starts, near + 1) == original;
    return find_in_clone(own,
                         follows ? (uintptr_t)own->base + umi_cell(&own->pieces.offsets, near + 1)
                                 : umi_copied_address(own, original, true),
                         near, found);
}

static inline void *original_of_row(replayer *self, size_t row) {
    const size_t offset = umi_cell(&self->table->fields.offsets, row);
    if (offset - self->holding.offset >= self->holding.bytes) {
        self->holder = umi_piece_before_offset(self->table, offset, self->holder);
        self->holding = umi_piece_at(&self->table->pieces, self->holder);
    }
    return (void *)(self->holding.start + (offset - self->holding.offset));
}

/* The row of a field on the side that is replayed. Sets self->field too. */
static inline size_t row_of(replayer *self, uintptr_t field) {
    const umi_origin_table *table = self->table;
    const uintptr_t base = (uintptr_t)table->base;
    const size_t next = self->row + 1;
    if (next < table->field_count) {
        self->field = (uintptr_t)original_of_row(self, next);
        if (field == (self->in_clone ? base + umi_cell(&table->fields.offsets, next) : self->field))
            return self->row = next;
    }
    place found;
    self->field = field;
    if (!find_in_clone(table, self->in_clone ? field : umi_copied_address(table, field, false),
                       self->holder, &found) ||
        found.holder != table)
        return NO_ROW;
    self->field = found.original;
    const size_t row = umi_field_from_offset(table, found.cloned - base, next);
    return row < table->field_count && base + umi_cell(&table->fields.offsets, row) == found.cloned
               ? self->row = row
               : NO_ROW;
}

/* Compares the two sides of a field, and records the change if they disagree. Sets self->target to
 * where the original leads, which must be within the structure if a shape has `named` it. */
static inline um_status translate(replayer *self, size_t row, void *in_original, bool named) {
    umi_update *update = self->update;
    const umi_origin_table *table = self->table;
    const uint8_t kind = umi_origin_site(table, row)->kind;
    void *in_clone = update->host_bytes + (umi_cell(&table->fields.offsets, row) - update->begin);
    const uintptr_t cloned = umi_load_pointer(in_clone), original = umi_load_pointer(in_original);
    self->target.holder = NULL;
    if (kind == UM_FIELD_DROP_)
        return update->pull && self->translates
                   ? UMI_APPEND(&update->stand_ins, (umi_change){in_clone, original, row})
                   : UM_OK;
    const size_t before = umi_bytes_before_first(table, &table->fields, row);
    const size_t near = self->near[kind == UM_FIELD_LINK_];
    const bool is_inside = cloned && find_in_clone(table, cloned + before, near, &self->target);
    const uintptr_t pulled = is_inside ? self->target.original - before : 0;
    if (update->pull && cloned && !is_inside)
        return UMI_FAIL(UM_ERROR_POINTER, STRAY "point it into the clone, or make it NULL. A union "
                                                "must keep the member that was cloned");
    if (update->pull && self->translates && is_inside && self->target.holder != table)
        UMI_TRY(UMI_APPEND(&update->stand_ins, (umi_change){in_clone, pulled, row}));
    if (pulled == original && (is_inside || !cloned))
        return UM_OK;
    if (original && (named || !update->pull) &&
        !find_in_originals(table, original + before, near, &self->target))
        return UMI_FAIL(UM_ERROR_POINTER, STRAY "the original was changed, so make a new clone");
    return UMI_APPEND(
        &update->changes,
        update->pull ? (umi_change){in_original, pulled, row}
                     : (umi_change){in_clone, original ? self->target.cloned - before : 0, row});
}

/* ---- What a side leads to ---- */

static inline um_status add_extent(umi_extents *extents, umi_extent extent) {
    if (extents->count) {
        umi_extent *last = &extents->items[extents->count - 1];
        if (extent.offset - last->offset <= last->bytes) {
            last->bytes = umi_max(last->bytes, extent.offset + extent.bytes - last->offset);
            return UM_OK;
        }
    }
    return UMI_APPEND(extents, extent);
}

static um_status sort_extents(umi_extents *extents) {
    if (extents->count < 2)
        return UM_OK;
    umi_sort_entries order = {0};
    umi_extents sorted = {0};
    um_status status = umi_sort_by_address(
        (umi_sort_input){extents->items, extents->count, sizeof(umi_extent), false}, &order);
    for (size_t i = 0; status == UM_OK && i < order.count; i++)
        status = add_extent(&sorted, extents->items[order.items[i].index]);
    UMI_FREE_ITEMS(&order, items);
    UMI_FREE_ITEMS(extents, items);
    *extents = sorted;
    return status;
}

/* The end of the last extent that starts at or before an offset, or 0. */
static inline size_t end_of_cover(const umi_extents *extents, size_t offset) {
    const umi_extent *low = extents->items;
    for (size_t count = extents->count; count > 1; count -= count / 2)
        low += low[count / 2].offset <= offset ? count / 2 : 0;
    return extents->count && low->offset <= offset ? low->offset + low->bytes : 0;
}

static inline bool covers(const umi_extents *extents, size_t offset, size_t bytes) {
    return extents->count && extents->items->offset <= offset &&
           offset + bytes <= end_of_cover(extents, offset);
}

um_status umi_use_original(umi_update *update, uintptr_t original, size_t *room) {
    const umi_tenure *tenure = umi_tenure_at(update->clone, original);
    *room = SIZE_MAX;
    if (!tenure)
        return UM_OK;
    UMI_TRY(umi_original_room(&update->use, original, room));
    if (umi_tenure_has_ended(tenure, original))
        return UMI_FAIL(UM_ERROR_POINTER, UMI_GONE);
    return update->pull ? umi_require_lasting((const void *)original, "cannot be pulled: it")
                        : UM_OK;
}

/* ---- The inspector ---- */

static inline um_status enter_target(replayer *self) {
    size_t room = SIZE_MAX;
    if (self->target.holder == self->table && self->update->clone->tenures.count)
        UMI_TRY(umi_use_original(self->update, self->target.original, &room));
    self->inspector.room = self->room = umi_min(room, self->target.room);
    self->inspector.readable = true;
    return UM_OK;
}

/* A field that the clone does not know holds no pointer there, unless a lender has it. */
static um_status judge_unknown_field(replayer *self, const void *field) {
    const bool is_borrowed = umi_copied_address(self->table->lender, (uintptr_t)field, false);
    if (!is_borrowed &&
        (!umi_copied_address(self->table, self->field, false) || umi_load_pointer(field)))
        return UMI_FAIL(UM_ERROR_POINTER, OTHER_MEMBER);
    self->target = (place){.room = UMI_MAX_BYTES};
    return enter_target(self);
}

static um_status judge_field(umi_inspector *inspector, const umi_site *site, uintptr_t address,
                             size_t before) {
    replayer *self = (replayer *)inspector;
    const umi_origin_table *table = self->table;
    const um_field_kind_ kind = site->kind;
    void *field = (void *)address;
    inspector->readable = false;
    if (kind == UM_FIELD_KEEP_)
        return UM_OK;
    const size_t row = row_of(self, address);
    if (row == NO_ROW)
        return judge_unknown_field(self, field);
    umi_update *update = self->update;
    const uintptr_t value = umi_load_pointer(field);
    const bool is_dropped = umi_origin_site(table, row)->kind == UM_FIELD_DROP_;
    const bool is_in_range = row - update->first_field < update->named.count && !self->problem;
    bool translates = false;
    if (is_dropped == (kind == UM_FIELD_DROP_) && is_in_range) {
        translates = self->translates && !update->named.items[row];
        update->named.items[row - update->first_field] = true;
    } else if (value && is_in_range) {
        UMI_TRY(UMI_APPEND(&update->overruled, (uint32_t)row));
    }
    if (translates)
        UMI_TRY(translate(self, row, field, true));
    if (!value || kind == UM_FIELD_DROP_ || (kind == UM_FIELD_LINK_ && !translates))
        return UM_OK;
    size_t *near = &self->near[kind == UM_FIELD_LINK_];
    /* In the clone, a pointer into a lender has its stand-in. */
    if (!translates &&
        !(self->in_clone && find_in_clone(table, value + before, *near, &self->target)) &&
        !find_in_originals(table, value + before, *near, &self->target))
        return UMI_FAIL(UM_ERROR_POINTER, STRAY "the original was changed, so make a new clone");
    if (!is_dropped && before != umi_bytes_before_first(table, &table->fields, row))
        return UMI_FAIL(UM_ERROR_POINTER, OTHER_MEMBER);
    if (self->target.holder == table)
        *near = self->target.number;
    return kind == UM_FIELD_LINK_ ? UM_OK : enter_target(self);
}

/* A field's target has been judged with it. This is for what a shape reads before naming it. A
 * dropped pointer may lead anywhere, but so may a word that a kernel has made a union's pointer. */
static um_status judge_pointer(umi_inspector *inspector, const umi_site *site, uintptr_t start) {
    if (!site->text || *site->text)
        return UM_OK;
    umi_update *update = ((replayer *)inspector)->update;
    const umi_mapping *found = NULL;
    inspector->readable = true;
    UMI_TRY(umi_original_room(&update->use, start, &inspector->room));
    if (!update->pull || inspector->room < SIZE_MAX ||
        umi_copied_address(&update->clone->origins, start, false))
        return UM_OK;
    UMI_TRY(umi_find_mapping(&update->mappings, start, &found));
    inspector->readable = found && !found->is_reserved;
    return UM_OK;
}

static um_status judge_length(replayer *self, size_t bytes) {
    const place *target = &self->target;
    if (bytes > target->room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "has outgrown the %zu bytes that were cloned, so nothing was written; let "
                        "its shape name the capacity, or make a new clone",
                        target->room);
    if (bytes > self->room)
        return umi_fail_for_room(&self->update->use, target->original, bytes);
    if (target->holder != self->table)
        return UM_OK;
    const size_t offset = target->cloned - (uintptr_t)self->table->base;
    if (self->is_confined && !covers(&self->update->alive, offset, bytes))
        return UMI_FAIL(UM_ERROR_POINTER, LET_GO);
    if (bytes == target->room)
        bytes = umi_cell(&self->table->pieces.offsets, target->number + 1) - offset;
    return self->reached ? add_extent(self->reached, (umi_extent){offset, bytes}) : UM_OK;
}

static um_status judge_extent(umi_inspector *inspector, const umi_site *site, uintptr_t start,
                              size_t bytes) {
    replayer *self = (replayer *)inspector;
    (void)start;
    inspector->prunes = site->text && (!self->descends || self->target.holder != self->table);
    const um_status status = site->text ? judge_length(self, bytes) : UM_OK;
    inspector->empties = status != UM_OK; /* a search for a path passes over other problems */
    return self->problem ? UM_OK : status;
}

/* ---- Starting a replay ---- */

static replayer replayer_for(umi_update *update, umi_extents *reached) {
    return (replayer){.inspector = {judge_field, judge_pointer, judge_extent, .replays = true},
                      .update = update,
                      .table = &update->clone->origins,
                      .reached = reached,
                      .row = update->first_field - 1};
}

static umi_root root_in_clone(const umi_clone *clone) {
    umi_root root = clone->root;
    root.start = clone->cloned_root;
    root.context = umi_context_in_copy(&clone->origins, root.context);
    return root;
}

static um_status replay(replayer *self, umi_root root) {
    umi_graph graph = {0};
    self->inspector.readable = true;
    const um_status status = umi_walk_inspected(&root, &self->inspector, &graph);
    umi_graph_free(&graph);
    return status;
}

static um_status enter_root(replayer *self) {
    const umi_clone *clone = self->update->clone;
    self->descends = true;
    (void)find_in_clone(self->table, (uintptr_t)clone->cloned_root, 0, &self->target);
    UMI_TRY(enter_target(self));
    return judge_length(self, clone->root.count * clone->root.size);
}

/* ---- Failures. Another replay goes from the original root to the field, for its path. ---- */

static um_status seek_field(umi_inspector *inspector, const umi_site *site, uintptr_t address,
                            size_t before) {
    replayer *self = (replayer *)inspector;
    if (address != self->sought) {
        (void)judge_field(inspector, site, address, before);
        return UM_OK;
    }
    self->sought = 0;
    inspector->replays = false;
    return UMI_FAIL(UM_ERROR_POINTER, "%s", self->problem);
}

/* `field` is an original's address, or 0 for the root. um_error has the problem. */
__attribute__((cold)) static um_status fail_at(umi_update *update, uintptr_t field,
                                               um_status status) {
    if (status == UM_ERROR_MEMORY || update->is_tentative)
        return status;
    char problem[384];
    snprintf(problem, sizeof problem, "%s", um_error());
    if (!field)
        return UMI_FAIL(status, "the original root %s", problem);
    replayer self = replayer_for(update, NULL);
    self.inspector.field = seek_field;
    self.sought = field;
    self.problem = problem;
    if (enter_root(&self) == UM_OK && replay(&self, update->clone->root) != UM_OK && !self.sought)
        return UMI_FAIL(status, "%s", um_error());
    const size_t row = row_of(&self, field);
    return UMI_FAIL(status, "(%s), to which no path was found in the originals, %s",
                    row == NO_ROW ? "a pointer" : umi_origin_site(self.table, row)->text, problem);
}

um_status umi_fail_at_row(umi_update *update, size_t row, const char *problem) {
    replayer self = replayer_for(update, NULL);
    return fail_at(update, (uintptr_t)original_of_row(&self, row),
                   UMI_FAIL(UM_ERROR_POINTER, "%s", problem));
}

/* ---- Unions, which show in the fields that the shapes name ---- */

static um_status forget_names(umi_update *update) {
    const size_t count = update->end_field - update->first_field;
    if (!update->named.items)
        UMI_TRY(UMI_RESERVE(&update->named, count));
    memset(update->named.items, false, update->named.count = count);
    update->overruled.count = 0;
    return UM_OK;
}

static bool covers_row(const umi_update *update, const umi_extents *extents, size_t row) {
    return covers(extents, umi_cell(&update->clone->origins.fields.offsets, row), sizeof(void *));
}

/* After a replay of the source, which for a whole update led to `reached`. A union's narrow member
 * may leave a word that still points into the structure. So one that has changed and is not named
 * is taken for a pointer only in an array, where it lies past the count. */
static um_status judge_names(umi_update *update, const umi_extents *reached) {
    const bool *named = update->named.items;
    for (size_t i = 0; i < update->overruled.count; i++)
        if (!named[update->overruled.items[i] - update->first_field])
            return umi_fail_at_row(update, update->overruled.items[i], OTHER_MEMBER);
    for (size_t i = 0; i < update->changes.count; i++) {
        const umi_change change = update->changes.items[i];
        const umi_site *site = umi_origin_site(&update->clone->origins, change.row);
        if (change.value && !named[change.row - update->first_field] && !strchr(site->text, '[') &&
            (reached ? covers_row(update, reached, change.row) : !site->loose))
            return umi_fail_at_row(update, change.row, OTHER_MEMBER);
    }
    return UM_OK;
}

/* ---- Whole clones ---- */

static um_status replay_side(replayer *self) {
    UMI_TRY(forget_names(self->update));
    const umi_clone *clone = self->update->clone;
    um_status status = enter_root(self);
    if (status == UM_OK)
        status = replay(self, self->in_clone ? root_in_clone(clone) : clone->root);
    return status == UM_OK ? sort_extents(self->reached)
                           : fail_at(self->update, self->field, status);
}

/* After a count has fallen, pointers that no shape names may lie among the bytes to copy. */
static um_status translate_unnamed(replayer *self) {
    umi_update *update = self->update;
    const bool *named = update->named.items, *end = named + update->named.count;
    for (const bool *at = named; (at = memchr(at, false, (size_t)(end - at))); at++) {
        const size_t row = (size_t)(at - named);
        if (!covers_row(update, &update->alive, row))
            continue;
        void *field = original_of_row(self, row);
        const um_status status = translate(self, row, field, false);
        if (status != UM_OK)
            return fail_at(update, (uintptr_t)field,
                           status == UM_ERROR_POINTER ? UMI_FAIL(status, OTHER_MEMBER) : status);
    }
    return UM_OK;
}

/* A shape may read through a dropped pointer, which is NULL in the clone, or through a borrowed
 * one, whose lender may be on the device. So the host's stand in for them during a replay of the
 * clone. Swapping them backwards restores a field that is listed twice. */
static void swap_stand_ins(umi_changes *all, bool backwards) {
    for (size_t i = 0; i < all->count; i++) {
        umi_change *stand_in = &all->items[backwards ? all->count - 1 - i : i];
        const uintptr_t value = umi_load_pointer(stand_in->field);
        umi_store_pointer(stand_in->field, stand_in->value);
        stand_in->value = value;
    }
}

static um_status replay_clone(umi_update *update) {
    replayer self = replayer_for(update, &update->in_clone);
    self.in_clone = self.is_confined = true;
    swap_stand_ins(&update->stand_ins, false);
    const um_status status = replay_side(&self);
    swap_stand_ins(&update->stand_ins, true);
    return status;
}

static bool is_allocated(umi_update *update, uintptr_t original, size_t bytes) {
    size_t room = 0;
    return umi_use_original(update, original, &room) == UM_OK && bytes <= room;
}

/* A quick replay trusts the originals, so those in arenas are tested first. */
static bool originals_are_allocated(umi_update *update) {
    const umi_clone *clone = update->clone;
    umi_errors_mute();
    bool all =
        is_allocated(update, (uintptr_t)clone->root.start, clone->root.count * clone->root.size);
    for (umi_step_reader step = {0};
         all && umi_read_step(&clone->origins, clone->transcript, &step);)
        all = umi_site_in(&clone->origins, step.code)->kind == UM_FIELD_LINK_ ||
              is_allocated(update, step.target.start, step.target.bytes);
    umi_errors_unmute();
    return all;
}

static um_status list_dropped_fields(umi_update *update) {
    replayer self = replayer_for(update, NULL);
    self.translates = true;
    bool drops = false;
    for (size_t i = 0; i < self.table->sites.count; i++)
        drops |= self.table->sites.items[i].kind == UM_FIELD_DROP_;
    for (size_t row = 0; drops && row < self.table->field_count; row++)
        if (umi_origin_site(self.table, row)->kind == UM_FIELD_DROP_)
            UMI_TRY(translate(&self, row, original_of_row(&self, row), true));
    return UM_OK;
}

static bool replay_clone_quickly(umi_update *update) {
    if (list_dropped_fields(update) != UM_OK)
        return false;
    const umi_root root = root_in_clone(update->clone);
    swap_stand_ins(&update->stand_ins, false);
    const bool came_true = umi_replay_quickly(&update->quick, &root, true);
    swap_stand_ins(&update->stand_ins, true);
    return came_true;
}

static um_status translate_differences(umi_update *update) {
    const umi_differences *all = &update->quick.differences;
    replayer self = replayer_for(update, NULL);
    for (size_t i = 0, row = 0; i < all->count; i++) {
        row = umi_field_from_offset(
            self.table, umi_cell(&update->clone->transcript->steps.offsets, all->items[i].step),
            row);
        self.near[0] = all->items[i].piece_now - (all->items[i].piece_now > 0);
        UMI_TRY(translate(&self, row, original_of_row(&self, row), true));
    }
    return UM_OK;
}

um_status umi_replay_whole(umi_update *update) {
    const umi_clone *clone = update->clone;
    if (clone->transcript->is_whole && (!clone->tenures.count || originals_are_allocated(update)) &&
        umi_replay_quickly(&update->quick, &clone->root, false) &&
        (!update->pull || replay_clone_quickly(update)) &&
        UMI_QUIETLY(translate_differences(update)) == UM_OK)
        return add_extent(&update->alive, (umi_extent){0, clone->origins.bytes});
    update->quick.sizes = clone->origins.pieces.sizes;
    update->stand_ins.count = update->changes.count = 0;
    replayer self = replayer_for(update, &update->alive);
    self.translates = true;
    UMI_TRY(replay_side(&self));
    UMI_TRY(translate_unnamed(&self));
    if (update->pull)
        UMI_TRY(replay_clone(update));
    return judge_names(update, update->pull ? &update->in_clone : &update->alive);
}

/* ---- Parts ---- */

um_status umi_translate_part(umi_update *part, uintptr_t original) {
    replayer self = replayer_for(part, NULL);
    for (size_t row = part->first_field; row < part->end_field; row++) {
        const uintptr_t field =
            original + (umi_cell(&self.table->fields.offsets, row) - part->begin);
        const um_status status = translate(&self, row, (void *)field, true);
        if (status != UM_OK)
            return fail_at(part, field, status);
        if (self.target.holder != self.table)
            continue;
        const bool is_link = umi_origin_site(self.table, row)->kind == UM_FIELD_LINK_;
        self.near[is_link] = self.target.number;
        if (part->pull && !is_link && umi_load_pointer((const void *)field))
            UMI_TRY(add_extent(&part->alive,
                               (umi_extent){self.target.cloned - (uintptr_t)self.table->base, 0}));
    }
    return UM_OK;
}

bool umi_part_is_described(const umi_update *part) {
    return umi_next_description(&part->clone->objects, part->begin, part->end, NULL) ||
           umi_next_description(&part->clone->lengths, part->begin, part->end, NULL);
}

/* For the objects or the string that a description has between two offsets of one piece. */
static um_status replay_description(replayer *self, const umi_description *described, size_t begin,
                                    size_t end) {
    umi_update *part = self->update;
    const umi_piece piece =
        umi_piece_at(&self->table->pieces, umi_piece_before_offset(self->table, begin, 0));
    const size_t offset = umi_max(described->offset, piece.offset), size = described->object_size;
    const size_t first = size ? (umi_max(begin, offset) - offset) / size : 0;
    const uintptr_t start = piece.start + (offset - piece.offset) + first * size;
    end = umi_min(end, described->offset + described->bytes);
    size_t room = 0;
    um_status status = umi_use_original(part, start, &room);
    if (status != UM_OK)
        return UMI_FAIL(status, "what the part belongs to %s", um_error());
    if (!size) {
        room = umi_min(room, piece.offset + piece.bytes - offset);
        return memchr((const void *)start, 0, room)
                   ? UM_OK
                   : UMI_FAIL(UM_ERROR_POINTER,
                              "the string at %p has outgrown the %zu bytes that were cloned, so "
                              "nothing was written; name its buffer with UM_ARRAY",
                              (void *)start, room);
    }
    status = replay(self, (umi_root){(const void *)start, (end - offset - 1) / size - first + 1,
                                     size, described->shape, described->context});
    return status == UM_OK ? UM_OK : fail_at(part, self->field, status);
}

static um_status replay_objects(replayer *self, size_t begin, size_t end) {
    const umi_description *objects = NULL;
    while ((objects = umi_next_description(&self->update->clone->objects, begin, end, objects)))
        UMI_TRY(replay_description(self, objects, begin, end));
    return UM_OK;
}

static um_status replay_descriptions(replayer *self) {
    const umi_update *part = self->update;
    const umi_description *lengths = NULL;
    UMI_TRY(forget_names(self->update));
    while ((lengths = umi_next_description(&part->clone->lengths, part->begin, part->end, lengths)))
        UMI_TRY(
            replay_objects(self, lengths->naming_field, lengths->naming_field + sizeof(void *)));
    return replay_objects(self, part->begin, part->end);
}

um_status umi_replay_part(umi_update *part) {
    if (!part->changes.count && !umi_part_is_described(part))
        return UM_OK;
    replayer self = replayer_for(part, part->pull ? &part->alive : NULL);
    UMI_TRY(replay_descriptions(&self));
    return part->pull ? sort_extents(&part->alive) : judge_names(part, NULL);
}

um_status umi_judge_pulled_pointers(umi_update *part) {
    const umi_origin_table *table = &part->clone->origins;
    for (size_t i = 0; i < part->changes.count; i++) {
        const size_t row = part->changes.items[i].row;
        const size_t offset =
            umi_load_pointer(part->host_bytes + umi_cell(&table->fields.offsets, row) -
                             part->begin) +
            umi_bytes_before_first(table, &table->fields, row) - (uintptr_t)table->base;
        if (offset < table->bytes && umi_origin_site(table, row)->kind != UM_FIELD_LINK_ &&
            !covers(&part->alive, offset, 0))
            return umi_fail_at_row(part, row, LET_GO);
    }
    return UM_OK;
}

um_status umi_replay_pulled_part(umi_update *part) {
    replayer self = replayer_for(part, NULL);
    self.is_confined = true;
    UMI_TRY(replay_descriptions(&self));
    return judge_names(part, NULL);
}

um_status umi_replay_originals(umi_update *part) {
    replayer self = replayer_for(part, &part->alive);
    return replay_side(&self);
}

void umi_update_free(umi_update *update) {
    UMI_FREE_ITEMS(&update->quick.fallen, items);
    UMI_FREE_ITEMS(&update->quick.differences, items);
    UMI_FREE_ITEMS(&update->mappings, items);
    UMI_FREE_ITEMS(&update->alive, items);
    UMI_FREE_ITEMS(&update->in_clone, items);
    UMI_FREE_ITEMS(&update->named, items);
    UMI_FREE_ITEMS(&update->overruled, items);
    UMI_FREE_ITEMS(&update->changes, items);
    UMI_FREE_ITEMS(&update->stand_ins, items);
}
