/* A count that is too small gives wrong data and no error. So a count needs a reason in the names,
 * and without one the user is asked for it. */
#include "guess.h"

#include "names.h"

#include <string.h>

#define UNKNOWN "COUNT"

#define CAPACITIES " capacity cap nzmax allocated nalloc alloc maxsize maxcount maxlen "
#define COUNTS                                                                                     \
    " nnz count n num size len length nelem nelems nelements numelements nitems used dim "         \
    "dimension "
#define BYTE_COUNTS " bytes nbytes size len length "
#define HEIGHTS " rows nrows nrow numrows rowcount height size1 m ny h "
#define STRIDES " tda stride pitch ld lda bytesperline "
#define WIDTHS STRIDES "cols columns ncols ncol numcols width size2 n nx w "
#define DEPTHS " nz channels nchannels numchannels "
#define VOLUMES " depth size3 slices layers "
/* Beside a plain count, these may multiply it or be the true one. */
#define RIVALS DEPTHS "size dim dims dimension nbuckets numbuckets bucketcount "
#define ROW_STARTS " rowptr rowptrs rowstart rowoffsets indptr ia "
#define COLUMN_STARTS " p colptr colptrs colstart coloffsets "
#define LENGTHS " lengths lens sizes counts widths degrees "
#define CONTENTS " at p ptr v val nzval vec list base "
#define RELATIVES " parent prev previous back owner tail last "
#define TAGS " tag type kind "

/* The pointers into one array: its start, the end of its room, the end of its use, and others. */
#define STARTS " begin start first base data buf buffer "
#define LIMITS " storage cap capacity limit end "
#define TOPS " top finish last end cur current cursor "
#define POSITIONS LIMITS TOPS "pos next ptr pointer head tail "

/* A member that the line's expressions can read. */
typedef struct neighbour {
    const char *name, *code;
    const type *type;
    size_t index;                     /* in the list */
    const struct neighbour *previous; /* in the same struct */
    const struct neighbour *counted;  /* the pointer that this number is most surely named after */
    const struct neighbour *count;    /* a number that is named after just this pointer */
} neighbour;

typedef struct guesser {
    const site *at;
    const char *name;     /* of the member */
    const neighbour *own; /* the member, unless a union holds it */
    list neighbours;      /* the nearest first */
} guesser;

bool is_private_to_system(record *judged) {
    if (is_built_in(judged))
        return true;
    FOR_EACH (const member, each, members_of(judged))
        if (!starts_with(each->name, "__"))
            return judged->tag && equal(judged->tag, "_IO_FILE");
    return judged->in_system_header;
}

/* The innermost named struct. A union is passed over, since its tag lies outside it. */
static const frame *choose_frame(const site *at) {
    const frame *around = at->frame;
    while (around->outer && (!around->record->name || around->record->is_union))
        around = around->outer;
    return around;
}

static bool is_number(const type *of) {
    return (of->kind == TYPE_INTEGER || of->kind == TYPE_CHARACTER) && !of->enumerators.count;
}

static void add_neighbours(list *to, record *holder, const char *path) {
    const neighbour *previous = NULL;
    FOR_EACH (const member, each, holder->is_union ? (list){0} : members_of(holder)) {
        if (!*each->name) {
            add_neighbours(to, each->type->record, path);
        } else {
            neighbour *added = NEW(neighbour);
            const char *code = spell_path(format("%s.%s", path, each->name));
            *added = (neighbour){.name = each->name,
                                 .code = format("self->%s", code + 1),
                                 .type = each->type,
                                 .index = to->count,
                                 .previous = previous};
            list_add(to, added);
            previous = added;
        }
    }
}

/* Of scene and scenes, scenes_count is named after the plural. */
static void find_counted(neighbour *number, list neighbours) {
    unsigned best = 0;
    FOR_EACH (neighbour, each, neighbours) {
        const likeness like =
            each->type->target ? likeness_as_count(number->name, each->name) : UNLIKE;
        const unsigned score = like ? 2 * like + is_plural(each->name) : 0;
        if (like == SAME_THING && !each->count)
            each->count = number;
        if (score > best) {
            best = score;
            number->counted = each;
        }
    }
}

/* The members of one struct are guessed in turn, and share one list. */
static list neighbours_of(const site *at, const frame *owner) {
    static const frame *latest;
    static list found;
    if (at->frame == latest)
        return found;
    latest = at->frame;
    found = (list){0};
    for (const frame *around = at->frame; around != owner->outer; around = around->outer)
        add_neighbours(&found, around->record, around->path + strlen(owner->path));
    FOR_EACH (neighbour, each, found)
        if (is_number(each->type))
            find_counted(each, found);
    return found;
}

static const char *or_else(const char *first, const char *second) {
    return first ? first : second;
}

/* What a pointer's type says. */

static bool is_text(const type *target, const char *name) {
    static const char *const byte_types[] = {"signed", "int8", "byte", "uchar", "u_char", "u8"};
    bool is_byte = !strcasestr(target->spelling, "char") && !strcasestr(target->spelling, "str");
    for (size_t i = 0; i < sizeof byte_types / sizeof *byte_types; i++)
        is_byte |= strcasestr(target->spelling, byte_types[i]) != NULL;
    return target->kind == TYPE_CHARACTER && (!is_byte || is_named_as_text(name));
}

/* Real numbers alone, as in a float3: more often an element than an object of its own. */
static bool is_point(const type *target) {
    if (target->kind == TYPE_ARRAY)
        return is_point(target->target);
    FOR_EACH (const member, each, target->record ? members_of(target->record) : (list){0})
        if (!is_point(each->type))
            return false;
    return target->record || target->kind == TYPE_OTHER_VALUE;
}

static bool is_list_node(const type *target) {
    FOR_EACH (const member, each, target->record ? members_of(target->record) : (list){0})
        if (each->type->kind == TYPE_POINTER && each->type->target->record == target->record)
            return true;
    return false;
}

static bool have_one_target(const type *a, const type *b) {
    return a->kind == TYPE_POINTER && b->kind == TYPE_POINTER &&
           (a->target->record ? a->target->record == b->target->record
                              : equal(a->target->spelling, b->target->spelling));
}

/* Counts that are numbers. */

/* The number that has the earliest of these names, or NULL. */
static const char *number_named(const guesser *g, const char *words) {
    const char *earliest = NULL, *code = NULL;
    FOR_EACH (const neighbour, each, g->neighbours) {
        const char *found = is_number(each->type) ? name_is(each->name, words) : NULL;
        if (found && (!earliest || found < earliest)) {
            earliest = found;
            code = each->code;
        }
    }
    return code;
}

/* The number that is most surely named after the member, and at least so surely. */
static const neighbour *count_named_after(const guesser *g, likeness least) {
    const neighbour *best = NULL;
    FOR_EACH (const neighbour, each, g->neighbours) {
        const likeness like =
            is_number(each->type) ? likeness_as_count(each->name, g->name) : UNLIKE;
        if (like >= least) {
            best = each;
            least = like + 1;
        }
    }
    return best;
}

static const char *code_of(const neighbour *found) {
    return found ? found->code : NULL;
}

/* Arrays that run side by side follow one count, as x and y follow n_points, or follow an array of
 * their own type, as normals follow vertices. */
static const char *shared_count(const guesser *g) {
    const neighbour *before = g->own ? g->own->previous : NULL, *model = NULL;
    for (bool is_alike = true; before && before->type->kind == TYPE_POINTER;
         before = before->previous) {
        is_alike &= have_one_target(before->type, g->own->type);
        if (is_alike && !model)
            model = before->count;
    }
    if (before && is_number(before->type) && is_named_count(before->name) &&
        (!before->counted ||
         (before->counted->index > before->index && before->counted->index < g->own->index)))
        return before->code;
    return code_of(model);
}

/* The struct's one number, if it is a count that no array is named after. */
static const char *only_count(const guesser *g) {
    const neighbour *only = NULL;
    FOR_EACH (const neighbour, each, g->neighbours) {
        if (!is_number(each->type))
            continue;
        if (only)
            return NULL;
        only = each;
    }
    return only && is_named_count(only->name) && !only->counted ? only->code : NULL;
}

static const char *own_capacity(const guesser *g) {
    FOR_EACH (const neighbour, each, g->neighbours)
        if (is_number(each->type) && is_capacity_of(each->name, g->name))
            return each->code;
    return NULL;
}

/* Adds the member's own capacity to a count, or else `room`. Either may be NULL. */
static const char *with_room(const guesser *g, const char *count, const char *room) {
    room = or_else(own_capacity(g), room);
    if (!room || g->at->type->kind != TYPE_POINTER)
        return or_else(count, room);
    return count || holds_pointer(g->at->type->target)
               ? format("%s of %s", or_else(count, UNKNOWN), room)
               : room;
}

/* Offsets cut the other arrays into rows, so a count of rows is too small for those. */
static bool is_beside_offsets(const guesser *g) {
    FOR_EACH (const neighbour, each, g->neighbours)
        if (each != g->own && each->type->target && is_number(each->type->target) &&
            name_is(each->name, ROW_STARTS "colptr colptrs colstart offsets xadj "))
            return true;
    return false;
}

static bool has_rival(const guesser *g, const char *count) {
    FOR_EACH (const neighbour, each, g->neighbours)
        if (is_number(each->type) && name_is(each->name, RIVALS) && !equal(each->code, count))
            return true;
    return false;
}

/* For an array that no number is named after. */
static const char *any_count(const guesser *g) {
    /* The n of a sparse matrix counts its columns. */
    if (number_named(g, " nzmax "))
        return number_named(g, " nzmax ");
    const char *plain = number_named(g, COUNTS), *room = number_named(g, CAPACITIES);
    if (plain && !number_named(g, " nnz ") && (is_beside_offsets(g) || has_rival(g, plain)))
        return UNKNOWN;
    /* Each triangle, face or edge has several indices. */
    const char *count = plain || name_is(g->name, " indices indexes ")
                            ? plain
                            : or_else(shared_count(g), only_count(g));
    return or_else(with_room(g, count, room), UNKNOWN);
}

static const char *matrix_count(const guesser *g, const type *target) {
    const char *height = number_named(g, HEIGHTS), *width = number_named(g, WIDTHS),
               *depth = number_named(g, DEPTHS);
    if (!height || !width || number_named(g, CAPACITIES "nnz ") || is_beside_offsets(g))
        return NULL;
    if (number_named(g, VOLUMES) && target->kind != TYPE_CHARACTER)
        return UNKNOWN;
    if (number_named(g, STRIDES))
        return format("(int64_t)%s * %s", height, width);
    if (depth)
        return format("(int64_t)%s * %s * %s", height, width, depth);
    /* A pixel may take several bytes. */
    return target->kind == TYPE_CHARACTER ? UNKNOWN : format("(int64_t)%s * %s", height, width);
}

/* Counts that are distances between pointers. */

/* The pointer into the same array whose name has the earliest of the words. */
static const neighbour *find_position(const guesser *g, const char *words, const neighbour *other) {
    for (const char *at = words; at[1]; at = strchr(at + 1, ' ')) {
        const char *word = format(" %.*s ", (int)strcspn(at + 1, " "), at + 1);
        FOR_EACH (const neighbour, each, g->neighbours)
            if (each != g->own && each != other && have_one_target(each->type, g->at->type) &&
                name_has(each->name, word) &&
                names_differ_only_in(each->name, g->name, STARTS POSITIONS "of "))
                return each;
    }
    return NULL;
}

static const char *range_count(const guesser *g, const char *self) {
    const type *target = g->at->type->target;
    if (!name_has(g->name, STARTS) || name_has(g->name, POSITIONS) || is_list_node(target))
        return NULL;
    const neighbour *limit = find_position(g, LIMITS, NULL), *top = find_position(g, TOPS, limit);
    if (!limit && !top)
        return NULL;
    const char *all = format("%s - %s", (limit ? limit : top)->code, self);
    if (!limit || !holds_pointer(target))
        return all;
    if (top)
        return format("%s - %s of %s", top->code, self, all);
    /* A queue's elements in use need not be the first. */
    return find_position(g, " tail ", NULL) ? format(UNKNOWN " of %s", all) : all;
}

static bool is_position(const guesser *g) {
    const type *target = g->at->type->target;
    if (target->record && name_has(g->name, RELATIVES))
        return true;
    return name_has(g->name, POSITIONS) && !is_list_node(target) &&
           (find_position(g, STARTS, NULL) ||
            (!target->record && name_has(g->name, " end cursor ")));
}

/* The guesses. */

/* For a pointer that is an element of a table or an array. */
static const char *guess_row(const guesser *g, const type *target) {
    if (is_text(target, g->name))
        return "string";
    FOR_EACH (const neighbour, each, g->neighbours)
        if (each->type->target && is_number(each->type->target) &&
            (target->record ? name_is(each->name, LENGTHS) != NULL
                            : name_has(each->name, LENGTHS) ||
                                  likeness_as_count(each->name, g->name) == SAME_THING))
            return format("%s[i]", each->code);
    if (target->record && !is_point(target))
        return "1";
    return or_else(number_named(g, HEIGHTS) ? number_named(g, WIDTHS) : NULL, UNKNOWN);
}

/* For a pointer at a struct, whose name does not say that there are several. */
static const char *guess_single(const guesser *g, const type *target) {
    const neighbour *count = count_named_after(
        g, name_has(g->name, " index list set map ") ? SHARES_A_WORD : SAME_THING);
    if (count && g->own && count->counted == g->own)
        return !name_has(count->name, BYTE_COUNTS) && count->index + 2 >= g->own->index &&
                       count->index <= g->own->index + 2
                   ? with_room(g, count->code, NULL)
                   : UNKNOWN;
    if (own_capacity(g))
        return with_room(g, NULL, NULL);
    if (name_is(g->name, CONTENTS) && number_named(g, COUNTS) && !is_list_node(target))
        return any_count(g);
    const bool may_be_many = is_point(target) || name_is(g->name, " item elem element entry ");
    return may_be_many && (number_named(g, COUNTS) || shared_count(g)) ? UNKNOWN : "1";
}

static const char *guess_count(const guesser *g, const type *target) {
    const char *height = number_named(g, HEIGHTS), *width = number_named(g, WIDTHS);
    const neighbour *own = count_named_after(g, SHARES_A_WORD);
    /* A sparse matrix has an offset for each row or column, and one for the end. */
    if (is_number(target) && name_is(g->name, ROW_STARTS))
        return height ? format("%s + 1", height) : UNKNOWN;
    if (is_number(target) && name_is(g->name, COLUMN_STARTS) && (height || strlen(g->name) > 1))
        return height && width ? format("%s + 1", width) : UNKNOWN;
    if (is_number(target) && name_has(g->name, " idx ind index indices indexes ") &&
        (number_named(g, " nzmax nnz ") || name_has(g->name, " row col column ")))
        return or_else(number_named(g, " nzmax nnz "), UNKNOWN);
    /* There may be one for the end, too. */
    if (is_number(target) && name_has(g->name, " offsets xadj ") &&
        !count_named_after(g, SAME_THING))
        return UNKNOWN;
    if (target->record &&
        (!is_plural(g->name) ||
         (!own && target->record->name && is_named_after_type(g->name, target->record->name))))
        return guess_single(g, target);
    /* A string's length leaves out its NUL. */
    if (is_text(target, g->name) && !is_plural(g->name) &&
        !(name_is(g->name, CONTENTS) && number_named(g, COUNTS)))
        return "string";
    if (own)
        return with_room(g, own->code,
                         own->counted == g->own && name_is(g->name, " data items ")
                             ? number_named(g, CAPACITIES)
                             : NULL);
    const char *count =
        or_else(target->kind == TYPE_POINTER ? height : matrix_count(g, target), any_count(g));
    if (!equal(count, UNKNOWN))
        return count;
    if (target->record && find_member(target->record, "next") && !number_named(g, HEIGHTS))
        return "1"; /* the first of a list */
    if (target->kind == TYPE_CHARACTER && number_named(g, " bytes nbytes "))
        return number_named(g, " bytes nbytes ");
    if (target->kind == TYPE_POINTER && is_text(target->target, g->name))
        return "until *item == NULL";
    return is_text(target, g->name) && !name_has(g->name, " data buf buffer bytes ") ? "string"
                                                                                     : count;
}

/* A number of elements is no number of bytes. */
static const char *guess_void(const guesser *g) {
    const neighbour *own = count_named_after(g, SAME_THING);
    const bool is_bulk = is_plural(g->name) && !name_has(g->name, " user private priv client ");
    if (own)
        return format("bytes %s", name_has(own->name, BYTE_COUNTS) ? own->code : UNKNOWN);
    if (is_bulk && name_is(g->name, " data buf buffer ") && number_named(g, BYTE_COUNTS) &&
        !number_named(g, " count n "))
        return format("bytes %s", number_named(g, BYTE_COUNTS));
    const bool is_array = is_bulk || name_is(g->name, CONTENTS) || strlen(g->name) <= 2;
    return is_array && number_named(g, COUNTS HEIGHTS CAPACITIES) ? "bytes " UNKNOWN : "drop";
}

static const char *guess_tail(const guesser *g) {
    const neighbour *own = count_named_after(g, SHARES_A_WORD);
    return or_else(code_of(own), or_else(number_named(g, COUNTS), or_else(only_count(g), UNKNOWN)));
}

static const char *guess_pointer(const guesser *g, const char *self) {
    const type *target = g->at->type->target;
    const bool is_element = ends_with(self, "]");
    if (target->kind == TYPE_OPAQUE || (target->kind == TYPE_ARRAY && !target->length))
        return ends_with(target->spelling, "void") && !is_element ? guess_void(g) : "drop";
    if (target->kind == TYPE_FUNCTION || target->kind == TYPE_CPP_ONLY ||
        (target->record && is_private_to_system(target->record)))
        return "drop";
    if (!is_element && is_position(g))
        return "link";
    const member *last = target->record ? flexible_member(target->record) : NULL;
    if (!last)
        return is_element ? guess_row(g, target)
                          : or_else(range_count(g, self), guess_count(g, target));
    guesser inner = {.at = g->at, .name = last->name};
    add_neighbours(&inner.neighbours, target->record, "");
    const char *count = guess_tail(&inner);
    return format("bytes sizeof *%s + %s * sizeof %s->%s[0]", self,
                  equal(count, UNKNOWN) ? count : format("%s%s", self, count + strlen("self")),
                  self, last->name);
}

/* The enumerator named like the union's member, in a neighbour outside that member. */
static const char *guess_condition(const guesser *g, const char *branch) {
    const char *tag = NULL,
               *name = *g->at->branch->member->name ? g->at->branch->member->name : g->name;
    FOR_EACH (const neighbour, each, g->neighbours) {
        if (*g->at->branch->member->name && starts_with(each->code, branch))
            continue;
        const char *match = NULL;
        size_t matches = 0;
        FOR_EACH (const char, enumerator, each->type->enumerators)
            if (name_is_within(name, enumerator)) {
                match = enumerator;
                matches++;
            }
        if (matches == 1)
            return format("%s == %s", each->code, match);
        if (!tag && (each->type->enumerators.count || is_number(each->type)) &&
            name_has(each->name, TAGS))
            tag = each->code;
    }
    return tag ? format("%s == VALUE", tag) : "CONDITION";
}

bool may_be_old_tail(const site *at) {
    return is_flexible(at) && at->type->length == 1 && !at->ends_in_union && at->member->offset &&
           !name_has(at->member->name, " pad padding reserved unused dummy spare ");
}

const guess *guess_line(const header *source, const site *at) {
    const frame *owner = choose_frame(at);
    guesser g = {.at = at, .name = at->member->name, .neighbours = neighbours_of(at, owner)};
    const char *path = spell_path(path_within(at, owner)), *self = format("self->%s", path + 1);
    FOR_EACH (const neighbour, each, g.neighbours)
        if (equal(each->code, self))
            g.own = each;
    const char *right = NULL;
    if (at->type->kind == TYPE_POINTER)
        right = guess_pointer(&g, self);
    else if (is_flexible(at))
        right = is_text(at->type->target, g.name) && is_named_as_text(g.name) ? "string"
                                                                              : guess_tail(&g);
    else if (at->type->kind == TYPE_ARRAY)
        right = format("%lld", (long long)at->type->length);
    else
        right = is_private_to_system(at->type->record) ? "drop" : "1";
    if (at->branch) {
        const char *branch = strlen(at->branch->path) > strlen(owner->path)
                                 ? spell_path(path_within(at->branch, owner)) + 1
                                 : "";
        right = format("%s if %s", right, guess_condition(&g, format("self->%s.", branch)));
    }
    guess *made = NEW(guess);
    const char *name = owner->record->name ? header_name_record(source, owner->record) : "";
    *made = (guess){.owner = owner->record,
                    .subject = format("%s%s", name, path),
                    .type = at->type->spelling,
                    .action = right};
    return made;
}
