/* Decides whether a pull or a push is safe: see replay.h.
 *
 * The originals are replayed in both directions, since only what they lead to is known to be alive.
 * A pull then replays the clone, which must keep within that. Pieces lie in the order of the walk,
 * so while the pointers are as they were, each field and each target follows the one before. A
 * whole replay forecasts them in batches from the origin table, and the macros only compare. */
#include "replay.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_ROW SIZE_MAX
#define STRAY "now leads outside the structure, so nothing was written; "
#define LET_GO                                                                                     \
    "leads in the clone to memory that the originals have let go of, which may be freed, so "      \
    "nothing "                                                                                     \
    "was written; push after such a change, and let a shape name the capacity if kernels raise "   \
    "its count"
#define OTHER_MEMBER                                                                               \
    "is not the member that was cloned, as when a union changes, so nothing was written; make a "  \
    "new clone, or build the structure in the arena"

enum { MOST_FORECASTS = 256 };

/* An address in a piece of a clone or of its lenders, or just past one. */
typedef struct place {
    const umi_origin_table *holder; /* NULL for none */
    size_t number, room;
    uintptr_t original, cloned;
} place;

typedef struct replayer {
    umi_replay hooks;
    umi_update *update;
    const umi_origin_table *table;
    umi_extents *reached; /* gets what the shapes lead to, unless it is NULL */
    bool in_clone;        /* the side that is replayed */
    bool translates;      /* it finds a whole update's changes on the way */
    bool descends;        /* shapes run on the targets too */
    bool is_confined;     /* to what is alive */
    size_t row;           /* of the latest field */
    umi_piece holding;    /* the piece that it is in */
    size_t near[3];       /* the numbers of the latest pieces: a target's, a link's and that one */
    place target;
    uintptr_t field;  /* the original of the latest field, or 0 for the root */
    uintptr_t sought; /* the field that has a problem, until a search for its path meets it */
    const char *problem;
    size_t forecast_count; /* it grows while they come true */
    umi_forecast *forecasts;
    size_t first_row, first_piece; /* of the forecasts that came true, and are not yet settled */
    struct helper *helpers;
} replayer;

typedef struct helper {
    replayer self;
    umi_forecast forecasts[MOST_FORECASTS + 1];
} helper;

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
        near + 1 < holder->piece_count && umi_cell(&holder->offsets, near + 1) == offset
            ? near + 1
            : umi_piece_before_offset(holder, offset, near);
    const umi_piece piece = umi_origin_piece(holder, number);
    const size_t inside = offset - piece.offset;
    *found = (place){holder, number, piece.bytes - inside, piece.start + inside, address};
    return inside <= piece.bytes;
}

static bool find_in_originals(const umi_origin_table *own, uintptr_t original, size_t near,
                              place *found) {
    const bool follows =
        !own->lender && near + 1 < own->piece_count && umi_cell(&own->starts, near + 1) == original;
    return find_in_clone(own,
                         follows ? (uintptr_t)own->base + umi_cell(&own->offsets, near + 1)
                                 : umi_copied_address(own, original, true),
                         near, found);
}

static inline void *original_of_row(replayer *self, size_t row) {
    const size_t offset = umi_cell(&self->table->field_offsets, row);
    if (offset - self->holding.offset >= self->holding.bytes) {
        self->near[2] = umi_piece_before_offset(self->table, offset, self->near[2]);
        self->holding = umi_origin_piece(self->table, self->near[2]);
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
        if (field == (self->in_clone ? base + umi_cell(&table->field_offsets, next) : self->field))
            return self->row = next;
    }
    place found;
    self->field = field;
    if (!find_in_clone(table, self->in_clone ? field : umi_copied_address(table, field, false),
                       self->near[2], &found) ||
        found.holder != table)
        return NO_ROW;
    self->field = found.original;
    const size_t row = umi_field_from_offset(table, found.cloned - base, next);
    return row < table->field_count && base + umi_cell(&table->field_offsets, row) == found.cloned
               ? self->row = row
               : NO_ROW;
}

/* Compares the two sides of a field, and records the change if they disagree. Sets self->target to
 * where the original leads, which must be within the structure if a shape has `named` it. */
static inline um_status translate(replayer *self, size_t row, void *in_original, bool named) {
    umi_update *update = self->update;
    const umi_origin_table *table = self->table;
    const uint8_t kind = umi_origin_site(table, row)->kind;
    void *in_clone = update->host_bytes + (umi_cell(&table->field_offsets, row) - update->begin);
    const uintptr_t cloned = umi_load_pointer(in_clone), original = umi_load_pointer(in_original);
    self->target.holder = NULL;
    if (kind == UM_FIELD_DROP_)
        return update->pull && self->translates
                   ? UMI_APPEND(&update->stand_ins, (umi_change){in_clone, original, row})
                   : UM_OK;
    const size_t before = umi_bytes_before_first(table, row);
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

/* ---- The walk's hooks ---- */

static inline um_status enter_target(replayer *self) {
    self->hooks.room = self->target.room;
    if (self->target.holder != self->table || !self->update->clone->tenures.count)
        return UM_OK;
    size_t room = 0;
    UMI_TRY(umi_use_original(self->update, self->target.original, &room));
    self->hooks.room = umi_min(room, self->target.room);
    return UM_OK;
}

/* A field that the clone does not know holds no pointer there, unless a lender has it. */
static um_status judge_unknown_field(replayer *self, const void *field, bool *follow) {
    const bool is_borrowed = umi_copied_address(self->table->lender, (uintptr_t)field, false);
    if (!is_borrowed &&
        (!umi_copied_address(self->table, self->field, false) || umi_load_pointer(field)))
        return UMI_FAIL(UM_ERROR_POINTER, OTHER_MEMBER);
    self->target = (place){.room = self->hooks.room = UMI_MAX_BYTES};
    *follow = is_borrowed && umi_load_pointer(field);
    return UM_OK;
}

static inline um_status judge_field(umi_replay *hooks, const void *field, um_field_kind_ kind,
                                    size_t before, bool *follow) {
    replayer *self = (replayer *)hooks;
    const umi_origin_table *table = self->table;
    if (kind == UM_FIELD_KEEP_)
        return UM_OK;
    const size_t row = row_of(self, (uintptr_t)field);
    if (row == NO_ROW)
        return judge_unknown_field(self, field, follow);
    umi_update *update = self->update;
    const uintptr_t value = umi_load_pointer(field);
    const bool is_dropped = umi_origin_site(table, row)->kind == UM_FIELD_DROP_;
    const bool is_in_range = row - update->first_field < update->named.count && !hooks->records;
    bool translates = false;
    if (is_dropped == (kind == UM_FIELD_DROP_) && is_in_range) {
        translates = self->translates && !update->named.items[row];
        update->named.items[row - update->first_field] = true;
    } else if (value && is_in_range) {
        UMI_TRY(UMI_APPEND(&update->overruled, (uint32_t)row));
    }
    if (translates)
        UMI_TRY(translate(self, row, (void *)field, true));
    if (!value || kind == UM_FIELD_DROP_ || (kind == UM_FIELD_LINK_ && !translates))
        return UM_OK;
    size_t *near = &self->near[kind == UM_FIELD_LINK_];
    /* In the clone, a pointer into a lender has its stand-in. */
    if (!translates &&
        !(self->in_clone && find_in_clone(table, value + before, *near, &self->target)) &&
        !find_in_originals(table, value + before, *near, &self->target))
        return UMI_FAIL(UM_ERROR_POINTER, STRAY "the original was changed, so make a new clone");
    if (!is_dropped && before != umi_bytes_before_first(table, row))
        return UMI_FAIL(UM_ERROR_POINTER, OTHER_MEMBER);
    if (self->target.holder == table)
        *near = self->target.number;
    *follow = kind != UM_FIELD_LINK_;
    return *follow ? enter_target(self) : UM_OK;
}

static inline um_status judge_extent(umi_replay *hooks, size_t bytes, bool *descend) {
    replayer *self = (replayer *)hooks;
    const place *target = &self->target;
    if (bytes > target->room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "has outgrown the %zu bytes that were cloned, so nothing was written; let "
                        "its shape name the capacity, or make a new clone",
                        target->room);
    if (bytes > hooks->room)
        return umi_fail_for_room(&self->update->use, target->original, bytes);
    if (target->holder != self->table)
        return UM_OK;
    const size_t offset = target->cloned - (uintptr_t)self->table->base;
    if (self->is_confined && !covers(&self->update->alive, offset, bytes))
        return UMI_FAIL(UM_ERROR_POINTER, LET_GO);
    *descend = self->descends;
    if (bytes == target->room)
        bytes = umi_cell(&self->table->offsets, target->number + 1) - offset;
    return self->reached ? add_extent(self->reached, (umi_extent){offset, bytes}) : UM_OK;
}

/* ---- Forecasts ---- */

static const umi_forecast no_forecast;

static inline umi_column column_from(umi_column column, size_t row) {
    column.cells += row * column.width;
    return column;
}

static inline uint64_t take_cell(umi_column *column) {
    const uint64_t value = umi_cell(column, 0);
    column->cells += column->width;
    return value;
}

/* 0 unless it leads into the clone itself. */
static uintptr_t original_of_link(replayer *self, uintptr_t cloned) {
    place linked;
    if (!find_in_clone(self->table, cloned, self->near[1], &linked) || linked.holder != self->table)
        return 0;
    self->near[1] = linked.number;
    return linked.original;
}

/* Lists the fields up to `end_row` for as long as the clone has them NULL, or has links within
 * itself, or has each lead to the next piece. It reads no original, since none is yet known to be
 * alive. */
__attribute__((always_inline)) static inline void forecast_rows(replayer *self, size_t end_row,
                                                                bool in_clone, bool are_arrays) {
    const umi_origin_table *table = self->table;
    const uintptr_t base = (uintptr_t)table->base;
    size_t row = self->row + 1, number = self->near[0];
    umi_column fields = column_from(table->field_offsets, row),
               gaps = column_from(table->gaps, number + 1),
               offsets = column_from(table->offsets, number + 1),
               starts = column_from(table->starts, number + 1);
    fields.least = offsets.least = 0; /* as they are, but this tells the compiler */
    size_t offset = take_cell(&offsets);
    const size_t limit = in_clone ? end_of_cover(&self->update->alive, offset) : table->bytes;
    umi_forecast *next = self->forecasts, *const end = next + (end_row - row);
    size_t holding_end = 0; /* of the piece that the fields are in */
    for (uintptr_t to_side = base; next < end; next++) {
        const size_t field = take_cell(&fields);
        row = end_row - (size_t)(end - next);
        const uint8_t kind = are_arrays ? UM_FIELD_ARRAY_ : umi_origin_site(table, row)->kind;
        uintptr_t value = umi_load_pointer((const void *)(base + field));
        if (!are_arrays && (kind == UM_FIELD_DROP_ || umi_cell(&table->field_firsts, row)))
            break;
        if (value && kind != UM_FIELD_LINK_) {
            if (value != base + offset || offset >= limit)
                break;
            const size_t following = take_cell(&offsets);
            if (in_clone && following > limit)
                break;
            next->bytes = following - offset - take_cell(&gaps);
            value = in_clone ? value : take_cell(&starts);
            offset = following;
            number++;
        } else if (value && !in_clone && !(value = original_of_link(self, value))) {
            break;
        }
        if (__builtin_expect(!in_clone && field >= holding_end, 0)) {
            to_side = (uintptr_t)original_of_row(self, row) - field;
            holding_end = self->holding.offset + self->holding.bytes;
        }
        next->field = umi_forecast_field(to_side + field, kind);
        next->value = value;
        next->piece = number;
    }
    *next = no_forecast;
}

/* The fields of a table of rows have one macro, and a loop that knows so takes half the time. */
static void forecast(replayer *self) {
    const umi_origin_table *table = self->table;
    const size_t row = self->row + 1, end = umi_min(row + self->forecast_count, table->field_count);
    const umi_column sites = column_from(table->field_sites, row);
    if (row == end || table->field_firsts.width ||
        umi_origin_site(table, row)->kind != UM_FIELD_ARRAY_ ||
        memcmp(sites.cells, sites.cells + sites.width, (end - row - 1) * sites.width) != 0)
        forecast_rows(self, end, self->in_clone, false);
    else if (self->in_clone)
        forecast_rows(self, end, true, true);
    else
        forecast_rows(self, end, false, true);
}

/* Moves on past the forecasts that came true. */
static void pass_forecasts(replayer *self) {
    const size_t count = (size_t)(self->hooks.next - self->forecasts);
    self->row += count;
    self->near[0] = count ? self->forecasts[count - 1].piece : self->near[0];
    self->forecast_count = umi_min(2 * count + 1, MOST_FORECASTS);
    self->hooks.next = self->forecasts;
    self->forecasts[0] = no_forecast;
}

static inline void start_forecasts(replayer *self) {
    self->first_row = self->row + 1;
    self->first_piece = self->near[0] + 1;
}

/* Accounts for those, of the replay itself or of a helper. */
static um_status settle_forecasts(replayer *self) {
    pass_forecasts(self);
    const size_t row = self->first_row, piece = self->first_piece;
    start_forecasts(self);
    if (row == self->first_row)
        return UM_OK;
    memset(self->update->named.items + row, true, self->first_row - row);
    const size_t begin = umi_cell(&self->table->offsets, piece);
    const size_t end = umi_cell(&self->table->offsets, self->first_piece);
    return begin < end ? add_extent(self->reached, (umi_extent){begin, end - begin}) : UM_OK;
}

static um_status judge_and_forecast(umi_replay *hooks, const void *field, um_field_kind_ kind,
                                    size_t before, bool *follow) {
    replayer *self = (replayer *)hooks;
    UMI_TRY(settle_forecasts(self));
    UMI_TRY(judge_field(hooks, field, kind, before, follow));
    start_forecasts(self);
    forecast(self);
    return UM_OK;
}

/* ---- Helpers, which write nothing, and go on only while their forecasts come true ---- */

/* Finds a helper's first field, and the piece before the first that it will lead to. */
static bool find_start(replayer *self, const void *field) {
    const umi_origin_table *table = self->table;
    const size_t first = row_of(self, (uintptr_t)field);
    if (first == NO_ROW)
        return false;
    self->row = first - 1;
    for (size_t row = first; row < umi_min(first + MOST_FORECASTS, table->field_count); row++) {
        const uintptr_t value =
            umi_load_pointer(table->base + umi_cell(&table->field_offsets, row));
        if (value && umi_origin_site(table, row)->kind < UM_FIELD_LINK_) {
            self->near[0] =
                umi_piece_before_offset(table, value - (uintptr_t)table->base - 1, self->near[0]);
            break;
        }
    }
    start_forecasts(self);
    return true;
}

static um_status forecast_field(umi_replay *hooks, const void *field, um_field_kind_ kind,
                                size_t before, bool *follow) {
    replayer *self = (replayer *)hooks;
    if (kind == UM_FIELD_KEEP_)
        return UM_OK;
    pass_forecasts(self);
    if (self->first_row == NO_ROW && !find_start(self, field))
        return UM_ERROR_POINTER;
    forecast(self);
    const umi_forecast *next = hooks->next;
    if (before || !umi_comes_true(next, field, kind))
        return UM_ERROR_POINTER;
    hooks->next++;
    hooks->room = next->bytes;
    *follow = next->value && kind != UM_FIELD_LINK_;
    return UM_OK;
}

static um_status forecast_extent(umi_replay *hooks, size_t bytes, bool *descend) {
    *descend = true;
    return bytes == hooks->room ? UM_OK : UM_ERROR_POINTER;
}

static umi_replay *lend_helper(const umi_replay *hooks, size_t number) {
    const replayer *leader = (const replayer *)hooks;
    helper *lent = &leader->helpers[number];
    lent->self = *leader;
    lent->self.hooks.field = forecast_field;
    lent->self.hooks.extent = forecast_extent;
    lent->self.hooks.next = lent->self.forecasts = lent->forecasts;
    lent->self.first_row = NO_ROW;
    lent->forecasts[0] = no_forecast;
    return &lent->self.hooks;
}

static um_status settle_helper(umi_replay *hooks, umi_replay *lent) {
    UMI_TRY(settle_forecasts((replayer *)hooks));
    return ((replayer *)lent)->first_row == NO_ROW ? UM_OK : settle_forecasts((replayer *)lent);
}

/* ---- Starting a replay ---- */

static replayer replayer_for(umi_update *update, umi_extents *reached) {
    return (replayer){.hooks = {.field = judge_field,
                                .extent = judge_extent,
                                .use = &update->use,
                                .next = &no_forecast,
                                .pointers = update->clone->origins.field_count},
                      .update = update,
                      .table = &update->clone->origins,
                      .reached = reached,
                      .row = update->first_field - 1};
}

static um_status replay_from_root(replayer *self) {
    const umi_clone *clone = self->update->clone;
    umi_root root = clone->root;
    bool descend = false;
    self->descends = true;
    (void)find_in_clone(self->table, (uintptr_t)clone->cloned_root, 0, &self->target);
    UMI_TRY(enter_target(self));
    UMI_TRY(judge_extent(&self->hooks, root.count * root.size, &descend));
    if (self->in_clone) { /* a context that was cloned has the kernels' counts there */
        const uintptr_t context = umi_copied_address(self->table, (uintptr_t)root.context, false);
        root.start = clone->cloned_root;
        if (context - (uintptr_t)self->table->base < self->table->bytes)
            root.context = (const void *)context;
    }
    return umi_walk_replayed(&root, &self->hooks);
}

/* ---- Failures. A path takes a graph, so a second replay makes one, as far as the field. ---- */

static um_status seek_field(umi_replay *hooks, const void *field, um_field_kind_ kind,
                            size_t before, bool *follow) {
    replayer *self = (replayer *)hooks;
    if ((uintptr_t)field == self->sought) {
        self->sought = 0;
        return UMI_FAIL(UM_ERROR_POINTER, "%s", self->problem);
    }
    *follow = judge_field(hooks, field, kind, before, follow) == UM_OK && *follow;
    return UM_OK;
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
    self.hooks.field = seek_field;
    self.hooks.records = true;
    self.sought = field;
    self.problem = problem;
    if (replay_from_root(&self) != UM_OK && !self.sought)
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
    return covers(extents, umi_cell(&update->clone->origins.field_offsets, row), sizeof(void *));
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
    umi_forecast forecasts[MOST_FORECASTS + 1];
    /* An original in an arena needs a test of its own. */
    if ((self->translates || self->in_clone) && !self->update->clone->tenures.count) {
        forecasts[0] = no_forecast;
        self->hooks.next = self->forecasts = forecasts;
        self->hooks.field = judge_and_forecast;
        start_forecasts(self);
        if (self->update->clone->parallel && self->table->field_count >= UMI_SHARE)
            self->helpers = malloc(UMI_HELPERS * sizeof(helper)); /* one thread will do without */
        self->hooks.lend = self->helpers ? lend_helper : NULL;
        self->hooks.settle = settle_helper;
    }
    um_status status = replay_from_root(self);
    free(self->helpers);
    if (status == UM_OK && self->forecasts)
        status = settle_forecasts(self);
    self->hooks.next = self->forecasts = NULL;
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

static void swap_stand_in(umi_change *stand_in) {
    const uintptr_t value = umi_load_pointer(stand_in->field);
    umi_store_pointer(stand_in->field, stand_in->value);
    stand_in->value = value;
}

/* A shape may read through a dropped pointer, which is NULL in the clone, or through a borrowed
 * one, whose lender may be on the device. So the host's stand in for them meanwhile. */
static um_status replay_clone(umi_update *update) {
    for (size_t i = 0; i < update->stand_ins.count; i++)
        swap_stand_in(&update->stand_ins.items[i]);
    replayer self = replayer_for(update, &update->in_clone);
    self.in_clone = self.is_confined = true;
    const um_status status = replay_side(&self);
    for (size_t i = update->stand_ins.count; i-- > 0;)
        swap_stand_in(&update->stand_ins.items[i]);
    return status;
}

um_status umi_replay_whole(umi_update *update) {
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
            original + (umi_cell(&self.table->field_offsets, row) - part->begin);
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

/* How many descriptions start before an offset. */
static size_t descriptions_before(const umi_descriptions *table, size_t end) {
    return umi_count_below(&table->words[UMI_OFFSET], table->count, end, 0);
}

/* Moves *row down to the next description that ends after an offset. */
static bool next_description(const umi_descriptions *table, size_t begin, size_t *row) {
    while (*row && umi_cell(&table->words[UMI_FURTHEST], --*row) > begin)
        if (umi_cell(&table->words[UMI_OFFSET], *row) + umi_cell(&table->words[UMI_BYTES], *row) >
            begin)
            return true;
    return false;
}

static bool describes(const umi_descriptions *table, const umi_update *part) {
    return next_description(table, part->begin, &(size_t){descriptions_before(table, part->end)});
}

bool umi_part_is_described(const umi_update *part) {
    return describes(&part->clone->objects, part) || describes(&part->clone->lengths, part);
}

/* For the objects or the string that a description has between two offsets of one piece. */
static um_status replay_description(replayer *self, size_t row, size_t begin, size_t end) {
    umi_update *part = self->update;
    const umi_column *words = part->clone->objects.words;
    const umi_piece piece =
        umi_origin_piece(self->table, umi_piece_before_offset(self->table, begin, 0));
    const size_t offset = umi_max(umi_cell(&words[UMI_OFFSET], row), piece.offset);
    const size_t size = umi_cell(&words[UMI_OBJECT_SIZE], row);
    const size_t first = size ? (umi_max(begin, offset) - offset) / size : 0;
    const uintptr_t start = piece.start + (offset - piece.offset) + first * size;
    end = umi_min(end, umi_cell(&words[UMI_OFFSET], row) + umi_cell(&words[UMI_BYTES], row));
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
    const umi_root objects = {(const void *)start, (end - offset - 1) / size - first + 1, size,
                              (um_shape *)umi_cell(&words[UMI_SUBJECT], row),
                              (const void *)umi_cell(&words[UMI_CONTEXT], row)};
    status = umi_walk_replayed(&objects, &self->hooks);
    return status == UM_OK ? UM_OK : fail_at(part, self->field, status);
}

static um_status replay_objects(replayer *self, size_t begin, size_t end) {
    const umi_descriptions *objects = &self->update->clone->objects;
    for (size_t row = descriptions_before(objects, end); next_description(objects, begin, &row);)
        UMI_TRY(replay_description(self, row, begin, end));
    return UM_OK;
}

static um_status replay_descriptions(replayer *self) {
    const umi_update *part = self->update;
    const umi_descriptions *lengths = &part->clone->lengths;
    UMI_TRY(forget_names(self->update));
    for (size_t row = descriptions_before(lengths, part->end);
         next_description(lengths, part->begin, &row);) {
        const size_t field = umi_cell(&lengths->words[UMI_SUBJECT], row);
        UMI_TRY(replay_objects(self, field, field + sizeof(void *)));
    }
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
        const size_t offset = umi_load_pointer(part->host_bytes +
                                               umi_cell(&table->field_offsets, row) - part->begin) +
                              umi_bytes_before_first(table, row) - (uintptr_t)table->base;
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
    UMI_FREE_ITEMS(&update->alive, items);
    UMI_FREE_ITEMS(&update->in_clone, items);
    UMI_FREE_ITEMS(&update->named, items);
    UMI_FREE_ITEMS(&update->overruled, items);
    UMI_FREE_ITEMS(&update->changes, items);
    UMI_FREE_ITEMS(&update->stand_ins, items);
}
