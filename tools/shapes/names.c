#include "names.h"

#include <ctype.h>
#include <string.h>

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

const char *find_name(const char *name, const char *words) {
    return find_word(read_name(name)->joined, words);
}

bool name_is(const char *name, const char *words) {
    return find_name(name, words);
}

bool name_has(const char *name, const char *words) {
    FOR_EACH (const char, word, read_name(name)->words)
        if (find_word(word, words))
            return true;
    return false;
}

bool is_plural(const char *name) {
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

bool is_count_of(const char *count, const char *array) {
    FOR_EACH (const char, thing, read_name(count)->counted)
        if (share_stem(thing, read_name(array)->stem))
            return true;
    return false;
}

bool names_agree(const char *a, const char *b) {
    FOR_EACH (const char, first, read_name(a)->words)
        FOR_EACH (const char, second, read_name(b)->words)
            if (share_stem(first, second))
                return true;
    return false;
}
