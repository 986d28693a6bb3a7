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

static bool is_listed(const char *word, const char *words) {
    return strstr(words, format(" %s ", word));
}

/* The name's words run together, without those that are listed. */
static const char *join_without(const char *name, const char *words) {
    const char *joined = "";
    FOR_EACH (const char, word, split(name))
        if (!is_listed(word, words))
            joined = format("%s%s", joined, word);
    return joined;
}

bool name_is(const char *name, const char *words) {
    return is_listed(join_without(name, ""), words);
}

bool name_has(const char *name, const char *words) {
    return strlen(join_without(name, words)) < strlen(join_without(name, ""));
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
    static const char *const prefixes[] = {"number", "num", "nb", "n"};
    static const char *const suffixes[] = {"count", "length", "len", "size", "nr", "c"};
    const char *whole = join_without(count, ""), *stem = join_without(array, " p ptr ");
    if (name_has(count, COUNT_WORDS) && share_stem(join_without(count, COUNT_WORDS "of "), stem))
        return true;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (starts_with(whole, prefixes[i]) && share_stem(whole + strlen(prefixes[i]), stem))
            return true;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (ends_with(whole, suffixes[i]) &&
            share_stem(format("%.*s", (int)(strlen(whole) - strlen(suffixes[i])), whole), stem))
            return true;
    return false;
}

bool names_agree(const char *a, const char *b) {
    FOR_EACH (const char, first, split(a))
        FOR_EACH (const char, second, split(b))
            if (share_stem(first, second))
                return true;
    return false;
}
