#include "names.h"

#include <ctype.h>
#include <string.h>

#define ARRAY_PREFIXES " pa pan padf paf pas paps papo pao papsz pach pab paby pabyte rg "
#define STRING_PREFIXES " psz lpsz "
#define PREFIXES " m p pp ptr lp ps po pc" ARRAY_PREFIXES STRING_PREFIXES
#define COUNT_WORDS " n nb nr num number count cnt l len length size sz bytes avail used fill "
#define ROOM_WORDS " max cap capacity alloc allocated nalloc reserved storage "

enum { SHORTEST_STEM = 3 };

typedef struct reading {
    const char *prefix; /* or "" */
    list words;         /* in lower case, after the prefix */
    list stems;         /* the same, in the singular */
    const char *joined, *stem;
    const char *topic;  /* the stem without words that any array could have */
    list counted, held; /* the stems of what a count, or a capacity, with this name is for */
    const char *plural; /* the stem of a name that is just a plural, or NULL */
    bool is_count;
} reading;

/* The word's place in the list, or NULL. */
static const char *find_word(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return at;
    return NULL;
}

/* numRows, num_rows and NUMRows all give num and rows. */
static list split(const char *name) {
    list words = {0};
    text word = {0};
    for (const char *at = name;; at++) {
        const bool is_capital = word.length && isupper(*at) && (!isupper(at[-1]) || islower(at[1]));
        if (word.length && (!*at || *at == '_' || is_capital)) {
            list_add(&words, word.characters);
            word = (text){0};
        }
        if (!*at)
            return words;
        if (*at != '_')
            append(&word, "%c", tolower(*at));
    }
}

static list without(list words, const char *listed) {
    list rest = {0};
    FOR_EACH (const char, word, words)
        if (!find_word(word, listed))
            list_add(&rest, word);
    return rest;
}

static const char *join(list words) {
    const char *joined = "";
    FOR_EACH (const char, word, words)
        joined = format("%s%s", joined, word);
    return joined;
}

static bool is_plural_word(const char *word) {
    return (strlen(word) > 1 && ends_with(word, "s") && !ends_with(word, "ss") &&
            !ends_with(word, "us") && !ends_with(word, "sis") &&
            !find_word(word, " lhs rhs axis this alias atlas bias canvas lens os pos ")) ||
           find_word(word, " children radii ");
}

/* What a word shares with its plural: vert for vertex and vertices. */
static const char *stem_of(const char *word) {
    static const char *const endings[][2] = {{"children", "child"}, {"ices", ""},   {"ies", "y"},
                                             {"sses", "ss"},        {"shes", "sh"}, {"ches", "ch"},
                                             {"xes", "x"},          {"ex", ""},     {"ix", ""},
                                             {"ss", "ss"},          {"s", ""}};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        if (!ends_with(word, endings[i][0]))
            continue;
        const char *stem =
            format("%.*s%s", (int)(strlen(word) - strlen(endings[i][0])), word, endings[i][1]);
        if (strlen(stem) >= SHORTEST_STEM)
            return stem;
    }
    return word;
}

static list stems_of(list words) {
    list stems = {0};
    FOR_EACH (const char, word, words)
        list_add(&stems, stem_of(word));
    return stems;
}

/* The words that are left without the listed ones. A name in one word, such as nitems or argc, may
 * start or end with one of the affixes. */
static list words_beside(list words, const char *listed, const char *starts, const char *ends) {
    list rest = without(words, listed);
    if (rest.count < words.count)
        return without(rest, " of ");
    const char *word = words.count == 1 ? words.first->item : "";
    rest = (list){0};
    for (int length = (int)strlen(word) - 1; length > 0 && !rest.count; length--) {
        const int left = (int)strlen(word) - length;
        if (find_word(format("%.*s", length, word), starts))
            list_add(&rest, word + length);
        else if (find_word(word + left, ends))
            list_add(&rest, format("%.*s", left, word));
    }
    return rest;
}

static void read_as_number(reading *name) {
    list held = words_beside(name->words, ROOM_WORDS, " max ", " max cap alloc ");
    list counted = words_beside(name->words, COUNT_WORDS, " number num nb n ",
                                " count length len size num nr c ");
    name->held = stems_of(without(held, COUNT_WORDS));
    if (!held.count && !counted.count && !*name->prefix && name->words.count == 1 &&
        is_plural_word(name->joined))
        name->plural = name->stem;
    if (held.count || !counted.count ||
        without(name->words, " ref refs reference per ").count < name->words.count)
        return;
    name->counted = stems_of(counted);
    /* A lone n may only say that the number is an integer, and a size may be that of anything. */
    name->is_count = is_plural_word(counted.last->item) ||
                     without(name->words, " nb nr num count cnt ").count < name->words.count;
}

/* Each pointer is compared with every member beside it, so a name is taken apart only once. */
static const reading *read_name(const char *name) {
    static map known;
    reading *found = map_first(&known, name);
    if (found)
        return found;
    found = NEW(reading);
    list words = split(name);
    /* The p of p_len is a pointer's name, and no prefix. */
    const bool has_prefix = words.count > 1 && find_word(words.first->item, PREFIXES) &&
                            without(words, COUNT_WORDS "p ptr ").count;
    found->prefix = has_prefix ? words.first->item : "";
    found->words = has_prefix ? (list){words.first->next, words.last, words.count - 1} : words;
    found->stems = stems_of(found->words);
    found->joined = join(found->words);
    found->stem = join(found->stems);
    found->topic = join(without(found->stems, " ptr array list data buf buffer val "));
    read_as_number(found);
    map_add(&known, name, found);
    return found;
}

static const char *last_word(const reading *name) {
    return name->words.last ? name->words.last->item : "";
}

const char *name_is(const char *name, const char *words) {
    return find_word(read_name(name)->joined, words);
}

bool name_has(const char *name, const char *words) {
    FOR_EACH (const char, word, read_name(name)->words)
        if (find_word(word, words))
            return true;
    return false;
}

bool names_differ_only_in(const char *a, const char *b, const char *words) {
    return equal(join(without(read_name(a)->words, words)),
                 join(without(read_name(b)->words, words)));
}

/* One may be short for the other, as elem is for element. */
static bool stems_agree(const char *a, const char *b) {
    const size_t shared = strlen(a) < strlen(b) ? strlen(a) : strlen(b);
    return equal(a, b) || (shared >= SHORTEST_STEM && strncmp(a, b, shared) == 0);
}

static bool has_stem(list stems, const char *wanted) {
    FOR_EACH (const char, stem, stems)
        if (stems_agree(stem, wanted))
            return true;
    return false;
}

bool name_is_within(const char *part, const char *whole) {
    if (read_name(part)->words.count > 1 &&
        strstr(read_name(whole)->joined, read_name(part)->joined))
        return true;
    FOR_EACH (const char, stem, read_name(part)->stems)
        if (!has_stem(read_name(whole)->stems, stem))
            return false;
    return true;
}

bool is_plural(const char *name) {
    const reading *read = read_name(name);
    return is_plural_word(last_word(read)) || find_word(read->prefix, ARRAY_PREFIXES) ||
           find_word(last_word(read), " data array arr table tab buffer buf ");
}

bool is_named_as_text(const char *name) {
    const reading *read = read_name(name);
    return find_word(read->prefix, STRING_PREFIXES) ||
           find_word(
               last_word(read),
               " name filename path text str string title label message comment description ");
}

bool is_named_after_type(const char *name, const char *type_name) {
    return ends_with(join(without(split(type_name), " t s ")), read_name(name)->joined);
}

bool is_named_count(const char *name) {
    return read_name(name)->is_count;
}

/* Whether the stems, run together, are the text. */
static bool spells(list stems, const char *rest) {
    FOR_EACH (const char, stem, stems) {
        if (!starts_with(rest, stem))
            return false;
        rest += strlen(stem);
    }
    return stems.count && !*rest;
}

likeness likeness_as_count(const char *number, const char *array) {
    const reading *count = read_name(number), *thing = read_name(array);
    const char *word = count->counted.count == 1 ? count->counted.first->item : "";
    const bool is_short_for =
        thing->stems.count == 1 && starts_with(thing->stem, word) && strlen(word) > SHORTEST_STEM;
    if (spells(count->counted, thing->stem) || spells(count->counted, thing->topic) ||
        is_short_for || (equal(count->joined, "argc") && equal(thing->joined, "argv")))
        return SAME_THING;
    if (count->is_count)
        return has_stem(thing->stems, count->counted.last->item) ? SHARES_A_WORD : UNLIKE;
    FOR_EACH (const char, stem, thing->stems)
        if (count->plural && equal(stem, count->plural))
            return SHARES_A_WORD;
    return UNLIKE;
}

bool is_capacity_of(const char *number, const char *array) {
    const reading *room = read_name(number), *thing = read_name(array);
    return spells(room->held, thing->stem) || spells(room->held, thing->topic) ||
           (equal(room->prefix, "m") && spells(room->stems, thing->stem));
}
