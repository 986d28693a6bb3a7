#include "guess.h"

#include <ctype.h>
#include <string.h>

/* What the names of members suggest. The lists of words have a space on each side of each word. */

#define COUNT_WORDS " n nb nr num number count cnt len length size sz bytes avail "

enum { SHORTEST_STEM = 3 };

/* In lower case, with spaces around the words: "numRows" and "num_rows" give " num rows ". */
static const char *words_of(const char *name) {
    text words = {0};
    append(&words, " ");
    for (const char *at = name; *at; at++) {
        bool is_break = *at == '_' || (at > name && isupper(*at) && islower(at[-1]));
        if (is_break && words.characters[words.length - 1] != ' ')
            append(&words, " ");
        if (*at != '_')
            append(&words, "%c", tolower(*at));
    }
    return ends_with(words.characters, " ") ? words.characters : format("%s ", words.characters);
}

static list split(const char *name) {
    list words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(format("%s", words_of(name)), " ", &rest); word;
         word = strtok_r(NULL, " ", &rest))
        list_add(&words, word);
    return words;
}

/* The word's place in the list, or NULL. */
static const char *find_word(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return at;
    return NULL;
}

/* The words run together, without those that are listed. */
static const char *join_without(list words, const char *listed) {
    const char *joined = "";
    FOR_EACH (const char, word, words)
        if (!find_word(word, listed))
            joined = format("%s%s", joined, word);
    return joined;
}

typedef struct reading {
    list words;
    const char *joined;
    list counted;     /* what a number with this name might be the count of */
    const char *stem; /* what a pointer with this name leads to */
} reading;

static list things_counted(list words, const char *joined) {
    static const char *const prefixes[] = {"number", "num", "nb", "n"};
    static const char *const suffixes[] = {"count", "length", "len", "size", "nr", "c"};
    list things = {0};
    if (!equal(join_without(words, COUNT_WORDS), joined))
        list_add(&things, join_without(words, COUNT_WORDS "of "));
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (starts_with(joined, prefixes[i]))
            list_add(&things, joined + strlen(prefixes[i]));
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (ends_with(joined, suffixes[i]))
            list_add(&things, format("%.*s", (int)(strlen(joined) - strlen(suffixes[i])), joined));
    return things;
}

/* Each pointer is compared with every member beside it, so a name is taken apart only once. */
static const reading *read_name(const char *name) {
    static map known;
    reading *found = map_first(&known, name);
    if (found)
        return found;
    found = NEW(reading);
    found->words = split(name);
    found->joined = join_without(found->words, "");
    found->counted = things_counted(found->words, found->joined);
    found->stem = join_without(found->words, " p ptr ");
    map_add(&known, name, found);
    return found;
}

/* Which of them it is, as a place in the list, or NULL. */
static const char *find_name(const char *name, const char *words) {
    return find_word(read_name(name)->joined, words);
}

/* The name's letters and digits alone are one of the words. */
static bool name_is(const char *name, const char *words) {
    return find_name(name, words);
}

/* One of the name's words is one of these. */
static bool name_has(const char *name, const char *words) {
    FOR_EACH (const char, word, read_name(name)->words)
        if (find_word(word, words))
            return true;
    return false;
}

static bool is_plural(const char *name) {
    return (ends_with(name, "s") && !ends_with(name, "ss") &&
            !name_is(name, " lhs rhs previous status ")) ||
           name_has(name, " children data array table tab buffer buf ");
}

/* Equal but for an ending, as entry and entries are. */
static bool share_stem(const char *a, const char *b) {
    size_t shared = 0;
    while (a[shared] && a[shared] == b[shared])
        shared++;
    return equal(a, b)
               ? *a
               : shared >= SHORTEST_STEM && (strlen(a) <= shared + 1 || strlen(b) <= shared + 1);
}

/* `count` is named after `array`, as n_items, nitems and item_count are after items. */
static bool is_count_of(const char *count, const char *array) {
    FOR_EACH (const char, thing, read_name(count)->counted)
        if (share_stem(thing, read_name(array)->stem))
            return true;
    return false;
}

/* The two share a word or the start of one, as VALUE_TEXT and text do. */
static bool names_agree(const char *a, const char *b) {
    FOR_EACH (const char, first, read_name(a)->words)
        FOR_EACH (const char, second, read_name(b)->words)
            if (share_stem(first, second))
                return true;
    return false;
}

/* The guesses. */

#define CAPACITIES " capacity cap nzmax allocated alloc "
#define COUNTS " count n num size len length nelem nitems nnz dim dimension used "
#define HEIGHTS " rows nrows nrow numrows rowcount height size1 m ny "
#define WIDTHS " tda stride ld lda cols columns ncols ncol numcols width size2 n nx "
#define ROW_STARTS " rowptr rowptrs rowstart rowoffsets indptr "
#define COLUMN_STARTS " p colptr colptrs colstart coloffsets "
#define LENGTHS " lengths lens sizes counts widths degrees "
#define POSITIONS " end cur current cursor top "
#define RELATIVES " parent prev previous back owner tail last "
#define TAGS " tag type kind "

/* A member that the line's expressions can read. */
typedef struct neighbour {
    const char *name, *code;
    const type *type;
} neighbour;

typedef struct guesser {
    const site *at;
    const char *name; /* of the member */
    list neighbours;  /* the nearest first */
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

static void add_neighbours(list *to, record *holder, const char *path) {
    FOR_EACH (const member, each, holder->is_union ? (list){0} : members_of(holder)) {
        if (!*each->name) {
            add_neighbours(to, each->type->record, path);
        } else {
            neighbour *added = NEW(neighbour);
            const char *code = spell_path(format("%s.%s", path, each->name));
            *added = (neighbour){each->name, format("self->%s", code + 1), each->type};
            list_add(to, added);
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
    return found;
}

static bool is_number(const type *of) {
    return (of->kind == TYPE_INTEGER || of->kind == TYPE_CHARACTER) && !of->enumerators.count;
}

/* The number that has the earliest of these names, or NULL. */
static const char *number_named(const guesser *g, const char *words) {
    const char *earliest = NULL, *code = NULL;
    FOR_EACH (const neighbour, each, g->neighbours) {
        const char *found = is_number(each->type) ? find_name(each->name, words) : NULL;
        if (found && (!earliest || found < earliest)) {
            earliest = found;
            code = each->code;
        }
    }
    return code;
}

/* A count that belongs to this member by name, or the distance to a pointer named as its end. */
static const char *own_count(const guesser *g, const char *self) {
    FOR_EACH (const neighbour, each, g->neighbours)
        if (is_number(each->type) && is_count_of(each->name, g->name))
            return each->code;
    FOR_EACH (const neighbour, each, g->neighbours)
        if (name_has(g->name, " begin start first ") && name_has(each->name, " end ") &&
            equal(each->type->spelling, g->at->type->spelling))
            return format("%s - %s", each->code, self);
    return NULL;
}

static const char *any_count(const guesser *g) {
    const char *count = number_named(g, CAPACITIES);
    count = count ? count : number_named(g, COUNTS);
    FOR_EACH (const neighbour, each, g->neighbours)
        if (!count && is_number(each->type) && name_has(each->name, COUNTS))
            count = each->code;
    return count;
}

static const char *only_number(const guesser *g) {
    const char *only = NULL;
    FOR_EACH (const neighbour, each, g->neighbours) {
        if (!is_number(each->type))
            continue;
        if (only)
            return NULL;
        only = each->code;
    }
    return only;
}

static const char *or_else(const char *first, const char *second) {
    return first ? first : second;
}

/* For a pointer that is an element of a table or an array. */
static const char *guess_row(const guesser *g, const type *target) {
    if (target->kind == TYPE_RECORD)
        return "1";
    FOR_EACH (const neighbour, each, g->neighbours)
        if (each->type->target && is_number(each->type->target) &&
            (name_has(each->name, LENGTHS) || is_count_of(each->name, g->name)))
            return format("%s[i]", each->code);
    if (target->kind == TYPE_CHARACTER)
        return "string";
    return or_else(number_named(g, WIDTHS), or_else(any_count(g), "1"));
}

static const char *guess_count(const guesser *g, const type *target, const char *self) {
    const char *own = own_count(g, self), *height = number_named(g, HEIGHTS),
               *width = number_named(g, WIDTHS);
    bool is_bulk = is_plural(g->name) || g->at->type->kind == TYPE_ARRAY;
    /* A sparse matrix has an offset for each row or column, and one for the end. */
    if (is_number(target) && height && name_is(g->name, ROW_STARTS))
        return format("%s + 1", height);
    if (is_number(target) && height && width && name_is(g->name, COLUMN_STARTS))
        return format("%s + 1", width);
    if (own)
        return own;
    if (target->kind == TYPE_POINTER)
        return or_else(
            height, or_else(any_count(g),
                            or_else(target->target->kind == TYPE_CHARACTER ? NULL : only_number(g),
                                    "until *item == NULL")));
    /* A struct of numbers beside a count is most often an element, as a float3 is. */
    if (target->kind == TYPE_RECORD && !is_bulk)
        return or_else(holds_pointer(target) ? NULL : number_named(g, COUNTS), "1");
    if (target->kind == TYPE_CHARACTER && !is_bulk && !strstr(target->spelling, "int8"))
        return "string";
    if (height && width && !number_named(g, CAPACITIES))
        return format("(int64_t)%s * %s", height, width);
    return or_else(any_count(g),
                   target->kind == TYPE_CHARACTER ? "string" : or_else(only_number(g), "1"));
}

static const char *guess_pointer(const guesser *g, const char *self) {
    const type *target = g->at->type->target;
    bool is_element = ends_with(self, "]"), is_void = ends_with(target->spelling, "void");
    if (target->kind == TYPE_OPAQUE || (target->kind == TYPE_ARRAY && !target->length)) {
        const char *size = or_else(
            own_count(g, self), is_plural(g->name) ? number_named(g, " bytes nbytes size ") : NULL);
        return is_void && !is_element && size && !strstr(size, " - ") ? format("bytes %s", size)
                                                                      : "drop";
    }
    if (target->kind == TYPE_FUNCTION || target->kind == TYPE_CPP_ONLY ||
        (target->record && is_private_to_system(target->record)))
        return "drop";
    if (!is_element &&
        (name_has(g->name, POSITIONS) || (target->record && name_has(g->name, RELATIVES))))
        return "link";
    const member *last = target->record ? flexible_member(target->record) : NULL;
    if (!last)
        return is_element ? guess_row(g, target) : guess_count(g, target, self);
    guesser inner = {.at = g->at, .name = last->name};
    add_neighbours(&inner.neighbours, target->record, "");
    const char *count = or_else(own_count(&inner, ""), any_count(&inner));
    return format("bytes sizeof *%s + %s * sizeof %s->%s[0]", self,
                  count ? format("%s%s", self, count + strlen("self")) : "COUNT", self, last->name);
}

/* The enumerator named like the union's member, in the neighbour that looks like a tag. */
static const char *guess_condition(const guesser *g) {
    const char *tag = NULL;
    FOR_EACH (const neighbour, each, g->neighbours) {
        const char *match = NULL;
        size_t matches = 0;
        FOR_EACH (const char, enumerator, each->type->enumerators)
            if (names_agree(
                    enumerator,
                    or_else(*g->at->branch->member->name ? g->at->branch->member->name : NULL,
                            g->name))) {
                match = enumerator;
                matches++;
            }
        if (matches == 1)
            return format("%s == %s", each->code, match);
        if (!tag && (each->type->enumerators.count ||
                     (is_number(each->type) && name_has(each->name, TAGS))))
            tag = each->code;
    }
    return tag ? format("%s == VALUE", tag) : "CONDITION";
}

const guess *guess_line(const header *source, const site *at) {
    const frame *owner = choose_frame(at);
    guesser g = {.at = at, .name = at->member->name, .neighbours = neighbours_of(at, owner)};
    const char *path = spell_path(path_within(at, owner)), *self = format("self->%s", path + 1);
    const char *right = NULL;
    if (at->type->kind == TYPE_POINTER)
        right = guess_pointer(&g, self);
    else if (at->type->kind == TYPE_ARRAY && !at->type->length)
        right = or_else(own_count(&g, self), or_else(any_count(&g), "COUNT"));
    else if (at->type->kind == TYPE_ARRAY)
        right = format("%lld", (long long)at->type->length);
    else
        right = is_private_to_system(at->type->record) ? "drop" : "1";
    guess *made = NEW(guess);
    const char *name = owner->record->name ? header_name_record(source, owner->record) : "";
    *made = (guess){.owner = owner->record,
                    .subject = format("%s%s", name, path),
                    .type = at->type->spelling,
                    .action = at->branch ? format("%s if %s", right, guess_condition(&g)) : right};
    return made;
}
