/* Most often a structure is as it was copied, but for its values. Its shapes then name again just
 * what the transcript has, in the same order, so a replay needs no graph, no visited set and no
 * search. It decodes a block of steps into forecasts, and each macro compares itself with the next.
 *
 * An object is read only once the macro that leads to it has come true, since the host may have
 * freed it. So the replay goes level by level, and threads may share a level. A difference that
 * cannot change which shapes run is listed. Any other ends the replay, and the caller must then
 * make a full one. */
#include "walker.h"

#include <stddef.h>

enum { MOST_STRETCHES = 64 }; /* of a level: several for each thread, as they take unequal times */

#define NO_STEP SIZE_MAX

/* Neighbouring objects that a shape has yet to run on. */
typedef struct pending {
    uintptr_t start;
    size_t bytes, size;
    um_shape *shape;
    const void *context;
} pending;

typedef struct level {
    UMI_ARRAY_OF(pending) ranges;
    size_t bytes;
} level;

/* One thread's part. Its walk is a helper's, so whatever a helper cannot see to ends it too. */
typedef struct follower {
    um_walk walk;
    umi_quick_replay *replay;
    size_t first_step, block_step; /* of its first macro, and of its first forecast */
    size_t holder;                 /* the piece of the latest field */
    size_t unshared;               /* the next of those ranges */
    const umi_known_shape *shape;  /* the latest that is shared, and its context on this side */
    const void *context;
    level named;
    umi_differences differences;
    um_forecast_ forecasts[UMI_BLOCK + 1]; /* the last is UMI_NO_FORECAST */
} follower;

/* ---- Forecasts ---- */

/* Flags that keep a macro from taking a forecast itself. The first, in the kind, says that the
 * first index is not 0. The second, in the bytes, says that later targets may count on its shape's
 * run. */
#define BASED 0x100U
#define MUST_RUN ((size_t)1 << 63)

static inline size_t bytes_before(const umi_quick_replay *replay, size_t step) {
    return umi_bytes_before_first(replay->table, &replay->transcript->steps, step);
}

/* Whether the steps are in the order of the fields. */
static inline bool steps_are_fields(const umi_quick_replay *replay) {
    return replay->transcript->steps.offsets.cells == replay->table->fields.offsets.cells;
}

/* Fields most often go on in the piece that they were in, or in the next. */
static inline umi_piece find_holder(follower *self, const umi_origin_table *table, size_t offset) {
    if (++self->holder < table->piece_count) {
        const umi_piece next = umi_piece_at(&table->pieces, self->holder);
        if (offset - next.offset < next.bytes)
            return next;
    }
    self->holder = umi_piece_before_offset(self->replay->table, offset, self->holder);
    return umi_piece_at(&table->pieces, self->holder);
}

__attribute__((noinline)) static bool note_difference(follower *self, umi_difference found) {
    return UMI_MAKE_ROOM_IN(&self->walk, &self->differences) == UM_OK &&
           UMI_APPEND(&self->differences, found) == UM_OK;
}

/* A push runs no shape on the copy, so the forecasts compare the copy's pointers for it. */
static inline bool compare_copy(follower *self, size_t step, uintptr_t field, uintptr_t copied) {
    return umi_load_pointer((const void *)field) == copied ||
           note_difference(self, (umi_difference){.step = (uint32_t)step});
}

__attribute__((always_inline)) static inline bool forecast_steps(follower *self, size_t end,
                                                                 bool in_copy) {
    const umi_quick_replay *replay = self->replay;
    umi_field_columns steps = replay->transcript->steps; /* copies, which no store can alias */
    umi_origin_table table = *replay->table;
    const uintptr_t base = (uintptr_t)table.base;
    const bool compares = !in_copy && replay->pushes;
    /* Their macros read these targets. In a narrow level, the others' shapes soon will. */
    const unsigned fetched = self->named.ranges.count < UMI_BATCH
                                 ? ~(1U << UM_FIELD_LINK_)
                                 : 1U << UM_FIELD_SIZED_ | 1U << UM_FIELD_STRING_;
    const uint64_t shared_shapes =
        replay->transcript->other_count ? umi_shape_in(&table, UINT64_MAX) << UMI_FLAG_BITS : 0;
    umi_target_counts at = replay->transcript->before.items[self->block_step / UMI_BLOCK];
    umi_piece holder = {0};
    um_forecast_ *next = self->forecasts;
    if (in_copy)
        table.pieces.sizes = replay->sizes;
    /* As they are, but this tells the compiler. */
    steps.offsets.least = steps.codes.least = table.pieces.offsets.least =
        table.pieces.sizes.least = 0;
    for (size_t step = self->block_step; step < end; step++, next++) {
        const size_t offset = umi_cell(&steps.offsets, step);
        const uint64_t code = umi_cell(&steps.codes, step);
        const um_field_kind_ kind = umi_site_in(&table, code)->kind;
        if (!in_copy && offset - holder.offset >= holder.bytes)
            holder = find_holder(self, &table, offset);
        next->field = offset + (in_copy ? base : holder.start - holder.offset);
        next->kind = kind;
        uintptr_t copied = next->value = 0;
        if (umi_has_target(code)) {
            const umi_piece target =
                umi_take_target(&table.pieces, &replay->transcript->others, code, &at);
            copied = base + target.offset;
            next->value = in_copy ? copied : target.start;
            next->bytes = target.bytes | (code & shared_shapes ? MUST_RUN : 0);
            next->piece = at.pieces - 1;
            if (!in_copy && fetched >> kind & 1)
                umi_prefetch(target.start);
        }
        if (steps.firsts.width && umi_cell(&steps.firsts, step)) {
            next->kind |= BASED;
            copied -= copied ? bytes_before(replay, step) : 0;
        }
        if (compares && kind < UM_FIELD_DROP_ && !compare_copy(self, step, base + offset, copied))
            return false;
    }
    return true;
}

/* The same in half the time, where the fields lie in one piece and each leads to the next piece. */
static bool forecast_rows(follower *self, size_t count, umi_piece holder) {
    const umi_quick_replay *replay = self->replay;
    const umi_piece_columns *pieces = &replay->table->pieces;
    const uintptr_t base = (uintptr_t)replay->table->base;
    const size_t step = self->block_step;
    const uint32_t piece = replay->transcript->before.items[step / UMI_BLOCK].pieces;
    umi_column fields = replay->transcript->steps.offsets, copies = pieces->offsets;
    fields.least = copies.least = base;
    for (size_t i = 0; replay->pushes && i < count; i++)
        if (!compare_copy(self, step + i, umi_cell(&fields, step + i),
                          umi_cell(&copies, piece + i)))
            return false;
    const umi_column values = replay->in_copy ? copies : pieces->starts, sizes = replay->sizes;
    fields.least = replay->in_copy ? base : holder.start - holder.offset;
    for (size_t i = 0; i < count; i++)
        self->forecasts[i] =
            (um_forecast_){umi_cell(&fields, step + i), umi_cell(&values, piece + i),
                           umi_cell(&sizes, piece + i), piece + (uint32_t)i, UM_FIELD_ARRAY_};
    return true;
}

/* Makes a step the next. */
static bool forecast_from(follower *self, size_t step) {
    const umi_quick_replay *replay = self->replay;
    const umi_field_columns *steps = &replay->transcript->steps;
    const size_t begin = self->block_step = step - step % UMI_BLOCK;
    const size_t end = umi_min(begin + UMI_BLOCK, replay->transcript->step_count);
    const uint64_t code = umi_cell(&steps->codes, begin);
    const size_t width = steps->codes.width;
    const char *codes = steps->codes.cells + begin * width;
    self->walk.steps.next = self->forecasts + (step - begin);
    self->forecasts[end - begin].kind = UMI_NO_FORECAST;
    if (begin < end && !steps->firsts.width && steps_are_fields(replay) &&
        (code & (UMI_OPENS_PIECE | UMI_HAS_OTHER)) == UMI_OPENS_PIECE &&
        !umi_shape_in(replay->table, code) &&
        umi_site_in(replay->table, code)->kind == UM_FIELD_ARRAY_ &&
        memcmp(codes, codes + width, (end - begin - 1) * width) == 0) {
        const umi_piece holder = find_holder(self, replay->table, umi_cell(&steps->offsets, begin));
        if (umi_cell(&steps->offsets, end - 1) - holder.offset < holder.bytes)
            return forecast_rows(self, end - begin, holder);
    }
    return replay->in_copy ? forecast_steps(self, end, true) : forecast_steps(self, end, false);
}

/* Only while the walk goes on. */
static inline size_t next_step(const follower *self) {
    return self->block_step + (size_t)(self->walk.steps.next - self->forecasts);
}

/* A thread that starts within a level finds its step by its first field. That is only a guess until
 * the stretch before has ended there. */
static bool forecast_more(follower *self, uintptr_t field) {
    const umi_origin_table *table = self->replay->table;
    if (self->first_step != NO_STEP)
        return forecast_from(self, next_step(self));
    const uintptr_t copied =
        self->replay->in_copy ? field : umi_copied_address(table, field, false);
    self->first_step = umi_field_from_offset(table, copied - (uintptr_t)table->base, 0);
    return forecast_from(self, self->first_step);
}

/* ---- The two steps of a macro, for what it cannot compare itself ---- */

__attribute__((cold)) static bool give_up(follower *self) {
    return umi_walk_goes_on(&self->walk, UM_ERROR_POINTER);
}

static inline void append_range(level *to, pending range) {
    to->ranges.items[to->ranges.count++] = range;
    to->bytes += range.bytes;
}

/* A long array goes in parts, so that threads can share it. */
static inline bool queue_objects(follower *self, pending all) {
    const size_t most =
        all.bytes <= UMI_HELPING ? all.bytes : umi_max(UMI_HELPING / all.size, 1) * all.size;
    for (pending part = all; part.start < all.start + all.bytes; part.start += most) {
        part.bytes = umi_min(most, all.start + all.bytes - part.start);
        if (self->named.ranges.count == self->named.ranges.capacity &&
            UMI_MAKE_ROOM_IN(&self->walk, &self->named.ranges) != UM_OK)
            return give_up(self);
        append_range(&self->named, part);
    }
    return true;
}

/* The transcript says which objects an earlier target had. That holds while their shape has the
 * same context and size wherever it is named. */
static bool queue_unshared(follower *self, pending all) {
    const umi_quick_replay *replay = self->replay;
    const umi_unshared_ranges *unshared = &replay->transcript->unshared;
    const size_t step = next_step(self) - 1;
    const uint64_t code = umi_cell(&replay->transcript->steps.codes, step);
    const size_t number = umi_shape_in(replay->table, code);
    const umi_known_shape *shape = number ? &replay->transcript->shapes.items[number - 1] : NULL;
    if (shape && shape->is_shared) {
        if (self->shape != shape)
            self->context = replay->in_copy ? umi_context_in_copy(replay->table, shape->context)
                                            : shape->context;
        self->shape = shape;
        if (all.shape != shape->run || all.context != self->context ||
            self->walk.steps.element_size != umi_site_in(replay->table, code)->element_size)
            return give_up(self);
    }
    if (!(code & UMI_IS_SHARED))
        return queue_objects(self, all);
    for (; self->unshared < unshared->count && unshared->items[self->unshared].field == step;
         self->unshared++) {
        pending part = all;
        part.start += unshared->items[self->unshared].offset;
        part.bytes = unshared->items[self->unshared].bytes;
        if (!queue_objects(self, part))
            return false;
    }
    return true;
}

/* The copy may use less than the originals lead to. What those have let go of must not be touched
 * again, which is simple only where no other target can lead there. */
static bool accept_fall(follower *self, uint32_t piece, size_t bytes) {
    const uint32_t step = (uint32_t)next_step(self) - 1;
    if (self->replay->in_copy)
        return true;
    if (self->differences.count) {
        umi_difference *last = &self->differences.items[self->differences.count - 1];
        if (last->step == step && last->piece_now) { /* accept_move has just listed it */
            last->bytes = bytes;
            return true;
        }
    }
    return (!self->replay->transcript->other_count &&
            note_difference(self, (umi_difference){step, piece, piece, bytes})) ||
           give_up(self);
}

/* A pointer to plain values may now be NULL, or lead to the start of another piece. This makes the
 * latest forecast say so. */
static bool accept_move(follower *self, uintptr_t value) {
    const umi_quick_replay *replay = self->replay;
    const umi_origin_table *table = replay->table;
    const size_t step = next_step(self) - 1;
    um_forecast_ *latest = &self->forecasts[step - self->block_step];
    const size_t offset =
        (replay->in_copy ? value : umi_copied_address(table, value, true)) - (uintptr_t)table->base;
    const uint32_t then = latest->value ? latest->piece : 0;
    const uint32_t now = value ? (uint32_t)umi_piece_before_offset(table, offset, then) : 0;
    if (replay->transcript->other_count || latest->kind == UM_FIELD_LINK_ ||
        umi_shape_in(table, umi_cell(&replay->transcript->steps.codes, step)) ||
        (value && (!now || umi_cell(&table->pieces.offsets, now) != offset)))
        return false;
    *latest =
        (um_forecast_){latest->field, value, umi_cell(&replay->sizes, now), now, latest->kind};
    return note_difference(self, (umi_difference){(uint32_t)step, then, now, latest->bytes});
}

__attribute__((noinline)) static bool follow_any_target(um_walk *walk, int64_t count,
                                                        um_shape *shape, const void *context) {
    follower *self = (follower *)walk;
    const um_forecast_ *latest = walk->steps.next - 1;
    const size_t cloned = latest->bytes & ~MUST_RUN;
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, walk->steps.element_size, &bytes) || bytes > cloned ||
        (!shape && latest->bytes & MUST_RUN))
        return give_up(self);
    if (bytes < cloned)
        return shape ? give_up(self) : accept_fall(self, latest->piece, bytes);
    if (!shape || !bytes)
        return true;
    const pending all = {latest->value, bytes,
                         latest->kind == UM_FIELD_SIZED_ ? bytes : walk->steps.element_size, shape,
                         context};
    return self->replay->transcript->other_count ? queue_unshared(self, all)
                                                 : queue_objects(self, all);
}

/* For a transcript in which nothing is shared. Most targets with a shape are one node. */
static bool follow_node(um_walk *walk, int64_t count, um_shape *shape, const void *context) {
    level *named = &((follower *)walk)->named;
    const um_forecast_ *latest = walk->steps.next - 1;
    if (count != 1 || latest->bytes != walk->steps.element_size || !latest->bytes || !shape ||
        named->ranges.count == named->ranges.capacity)
        return follow_any_target(walk, count, shape, context);
    append_range(named, (pending){latest->value, latest->bytes, latest->bytes, shape, context});
    return true;
}

static bool follow_string(um_walk *walk, const um_forecast_ *string) {
    uintptr_t end = 0;
    walk->start = string->value;
    return umi_walk_goes_on(walk, umi_find_string_end(walk, walk->start + string->bytes, &end)) &&
           follow_any_target(walk, (int64_t)(end - walk->start + 1), NULL, NULL);
}

static bool follow_field(um_walk *walk, const void *field, const char *text, int64_t first,
                         size_t element_size, uint64_t traits) {
    follower *self = (follower *)walk;
    const um_field_kind_ kind = umi_kind_in(traits);
    const size_t before = (size_t)first * element_size;
    (void)text;
    if ((walk->steps.next->kind == UMI_NO_FORECAST && !forecast_more(self, (uintptr_t)field)) ||
        walk->steps.next->kind != (kind | (first ? BASED : 0)) ||
        walk->steps.next->field != (uintptr_t)field ||
        (first && before != bytes_before(self->replay, next_step(self))))
        return give_up(self);
    const um_forecast_ *latest = walk->steps.next++;
    if (kind >= UM_FIELD_DROP_)
        return false;
    const uintptr_t value = umi_load_pointer(field);
    if (value != (latest->value ? latest->value - before : 0) &&
        (first || !accept_move(self, value)))
        return give_up(self);
    walk->steps.element_size = element_size;
    return latest->value && (kind != UM_FIELD_STRING_ || follow_string(walk, latest));
}

/* ---- Levels ---- */

static void start_follower(follower *self, umi_quick_replay *replay, size_t first_step) {
    memset(self, 0, offsetof(follower, forecasts));
    self->forecasts[0].kind = UMI_NO_FORECAST;
    self->walk.steps = (um_walk_steps_){
        follow_field, replay->transcript->other_count ? follow_any_target : follow_node,
        self->forecasts, 0};
    self->walk.is_helper = true;
    self->walk.use = replay->use;
    self->walk.confines.start = replay->in_copy ? (uintptr_t)replay->table->base : 0;
    self->walk.confines.bytes = replay->in_copy ? replay->table->bytes : 0;
    self->replay = replay;
    self->first_step = first_step;
}

static inline void run_ranges(follower *self, const pending *range, const pending *end) {
    for (const pending *fetched = range + 1; range < end && self->walk.status == UM_OK; range++) {
        if (fetched < end && fetched - range < UMI_BATCH)
            for (size_t left = UMI_BATCH; left && fetched < end; left--)
                umi_prefetch(fetched++->start);
        umi_run_shape(&self->walk, range->shape, range->start, range->bytes, range->size,
                      range->context);
    }
}

/* What a thread found in its stretch of a level. */
typedef struct stretch {
    size_t first_step, end_step;
    level named;
    umi_differences differences;
    bool came_true;
} stretch;

typedef struct sharing {
    umi_quick_replay *replay;
    const level *all;
    size_t count;
    stretch stretches[MOST_STRETCHES];
} sharing;

static void run_stretches(void *argument, size_t begin, size_t end) {
    sharing *job = argument;
    const pending *ranges = job->all->ranges.items;
    const size_t count = job->all->ranges.count;
    follower self;
    umi_errors_mute();
    for (size_t i = begin; i < end; i++) {
        start_follower(&self, job->replay, NO_STEP);
        run_ranges(&self, ranges + i * count / job->count, ranges + (i + 1) * count / job->count);
        const bool came_true = self.walk.status == UM_OK;
        job->stretches[i] = (stretch){self.first_step, came_true ? next_step(&self) : 0, self.named,
                                      self.differences, came_true};
        umi_hash_free(&self.walk.string_ends);
    }
    umi_errors_unmute();
}

static void share_level(follower *self, const level *all, size_t threads) {
    sharing job = {self->replay, all, umi_min(all->ranges.count, MOST_STRETCHES), {{0}}};
    umi_parallel(threads, job.count, 1, run_stretches, &job);
    size_t step = next_step(self);
    bool came_true = true;
    for (stretch *part = job.stretches; part < job.stretches + job.count; part++) {
        came_true &= part->came_true && (part->first_step == NO_STEP || part->first_step == step);
        step = part->first_step == NO_STEP ? step : part->end_step;
        for (size_t i = 0; came_true && i < part->differences.count; i++)
            came_true = note_difference(self, part->differences.items[i]);
        for (size_t i = 0; came_true && i < part->named.ranges.count; i++)
            came_true = queue_objects(self, part->named.ranges.items[i]);
        UMI_FREE_ITEMS(&part->named.ranges, items);
        UMI_FREE_ITEMS(&part->differences, items);
    }
    if (!came_true || !forecast_from(self, step))
        give_up(self);
}

static bool run_levels(follower *self, umi_quick_replay *replay, const umi_root *root) {
    const umi_transcript *transcript = replay->transcript;
    /* A stretch finds its step by its first field. */
    const bool parallel =
        replay->parallel && !transcript->unshared.count && steps_are_fields(replay);
    level all = {0};
    start_follower(self, replay, 0);
    self->differences = replay->differences;
    if (root->shape)
        queue_objects(self, (pending){(uintptr_t)root->start, root->count * root->size, root->size,
                                      root->shape, root->context});
    while (self->named.ranges.count && self->walk.status == UM_OK) {
        /* Member by member: a wider load would wait for the stores that have just counted. */
        const level spare = {{all.ranges.items, 0, all.ranges.capacity}, 0};
        all.ranges.items = self->named.ranges.items;
        all.ranges.capacity = self->named.ranges.capacity;
        all.ranges.count = self->named.ranges.count;
        all.bytes = self->named.bytes;
        self->named = spare;
        const size_t threads = parallel ? umi_threads_for_objects(all.bytes) : 1;
        if (threads > 1)
            share_level(self, &all, threads);
        else
            run_ranges(self, all.ranges.items, all.ranges.items + all.ranges.count);
    }
    UMI_FREE_ITEMS(&all.ranges, items);
    UMI_FREE_ITEMS(&self->named.ranges, items);
    umi_hash_free(&self->walk.string_ends);
    replay->differences = self->differences;
    return self->walk.status == UM_OK && next_step(self) == transcript->step_count;
}

/* Works out what the originals now lead to of each piece. False if they have let go of one. */
static bool measure_pieces(umi_quick_replay *replay) {
    const uint64_t let_go = UINT64_MAX;
    const umi_difference *first = replay->differences.items;
    const umi_difference *end = first + replay->differences.count;
    if (UMI_RESERVE(&replay->fallen, replay->table->piece_count) != UM_OK)
        return false;
    uint64_t *sizes = replay->fallen.items;
    for (size_t i = 0; i < replay->table->piece_count; i++)
        sizes[i] = umi_cell(&replay->sizes, i);
    for (const umi_difference *at = first; at < end; at++)
        if (at->piece_then)
            sizes[at->piece_then] = let_go;
    for (const umi_difference *at = first; at < end; at++)
        if (sizes[at->piece_now] == let_go || sizes[at->piece_now] < at->bytes)
            sizes[at->piece_now] = at->bytes;
    for (const umi_difference *at = first; at < end; at++)
        if (sizes[at->piece_then] == let_go)
            return false;
    replay->sizes = (umi_column){(char *)sizes, sizeof *sizes, UINT64_MAX, 0};
    return true;
}

bool umi_replay_quickly(umi_quick_replay *replay, const umi_root *root, bool in_copy) {
    follower self;
    replay->in_copy = in_copy;
    umi_errors_mute();
    const bool came_true = run_levels(&self, replay, root) &&
                           (in_copy || !replay->differences.count || measure_pieces(replay));
    umi_errors_unmute();
    return came_true;
}
