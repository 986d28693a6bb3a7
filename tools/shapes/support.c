#include "support.h"

#include <err.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ERRORS_SHOWN = 50 };

/* Chained, so that a leak checker can tell this memory from what was lost. */
typedef union allocation {
    union allocation *previous;
    max_align_t alignment;
} allocation;

typedef struct map_entry {
    const char *key;
    list items;
} map_entry;

static allocation *latest;
static map reported;
static size_t errors;

void *allocate_zeroed(size_t bytes) {
    allocation *made = calloc(1, sizeof *made + bytes);
    if (!made)
        errx(EXIT_FAILURE, "out of memory");
    made->previous = latest;
    latest = made;
    return made + 1;
}

static void append_list(text *to, const char *pattern, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t more = (size_t)vsnprintf(NULL, 0, pattern, again);
    va_end(again);
    if (!to->characters || to->length + more >= to->capacity) {
        to->capacity = 2 * to->length + more + 1;
        char *grown = allocate_zeroed(to->capacity);
        to->characters = memcpy(grown, to->characters ? to->characters : "", to->length);
    }
    vsnprintf(to->characters + to->length, more + 1, pattern, arguments);
    to->length += more;
}

#define APPEND_ARGUMENTS(to, pattern)                                                              \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, pattern);                                                              \
        append_list(to, pattern, arguments);                                                       \
        va_end(arguments);                                                                         \
    } while (0)

void append(text *to, const char *pattern, ...) {
    APPEND_ARGUMENTS(to, pattern);
}

char *format(const char *pattern, ...) {
    text result = {0};
    APPEND_ARGUMENTS(&result, pattern);
    return result.characters;
}

bool equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool starts_with(const char *string, const char *start) {
    return strncmp(string, start, strlen(start)) == 0;
}

bool ends_with(const char *string, const char *end) {
    return strlen(string) >= strlen(end) && equal(string + strlen(string) - strlen(end), end);
}

const char *quoted(const char *string) {
    text literal = {0};
    append(&literal, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++)
        if (*at < ' ')
            append(&literal, "\\%03o", *at);
        else
            append(&literal, "%s%c", *at == '"' || *at == '\\' || *at == '?' ? "\\" : "", *at);
    append(&literal, "\"");
    return literal.characters;
}

const char *without_dot(const char *path) {
    while (starts_with(path, "./"))
        path += 2;
    return path;
}

void list_add(list *to, const void *item) {
    cell *added = NEW(cell);
    added->item = (void *)item;
    *(to->last ? &to->last->next : &to->first) = added;
    to->last = added;
    to->count++;
}

void list_add_once(list *to, const void *item) {
    if (!list_has(*to, item))
        list_add(to, item);
}

bool list_has(list items, const void *item) {
    for (const cell *at = items.first; at; at = at->next)
        if (at->item == item)
            return true;
    return false;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const map_entry *)a)->key, ((const map_entry *)b)->key);
}

void map_add(map *to, const char *key, const void *item) {
    map_entry *fresh = NEW(map_entry);
    fresh->key = key;
    map_entry **found = tsearch(fresh, &to->root, compare_keys);
    if (!found)
        errx(EXIT_FAILURE, "out of memory");
    list_add(&(*found)->items, item);
}

list map_all(const map *from, const char *key) {
    map_entry **found = tfind(&(map_entry){.key = key}, &from->root, compare_keys);
    return found ? (*found)->items : (list){0};
}

void *map_first(const map *from, const char *key) {
    list items = map_all(from, key);
    return items.first ? items.first->item : NULL;
}

static bool print_once(place at, const char *severity, const char *message, bool shown) {
    char *line = at.line ? format("%s:%u: %s: %s", at.file, at.line, severity, message)
                         : format("%s: %s: %s", at.file, severity, message);
    if (map_first(&reported, line))
        return false;
    map_add(&reported, line, line);
    /* Quoted input must not steer the terminal. */
    for (const char *c = line; shown && *c; c++)
        fputc((unsigned char)*c < ' ' && *c != '\n' && *c != '\t' ? '?' : *c, stderr);
    if (shown)
        fputc('\n', stderr);
    return true;
}

bool report_error(place at, const char *pattern, ...) {
    text message = {0};
    APPEND_ARGUMENTS(&message, pattern);
    errors += print_once(at, "error", message.characters, errors < MOST_ERRORS_SHOWN);
    return false;
}

void report_warning(place at, const char *pattern, ...) {
    text message = {0};
    APPEND_ARGUMENTS(&message, pattern);
    print_once(at, "warning", message.characters, true);
}

void stop_on_errors(void) {
    if (errors > MOST_ERRORS_SHOWN)
        warnx("only the first %d errors are shown", MOST_ERRORS_SHOWN);
    if (errors)
        errx(EXIT_FAILURE, "%zu error%s, so nothing is written", errors, errors == 1 ? "" : "s");
}
