/* Memory, text, lists, maps and messages. The program is short-lived, so nothing is ever freed, and
 * running out of memory ends it. */
#ifndef TOOLS_SHAPES_SUPPORT_H
#define TOOLS_SHAPES_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIKE_PRINTF(at) __attribute__((format(printf, at, at + 1)))

__attribute__((returns_nonnull)) void *allocate_zeroed(size_t bytes);
#define NEW(type) ((type *)allocate_zeroed(sizeof(type)))

LIKE_PRINTF(1) __attribute__((returns_nonnull)) char *format(const char *pattern, ...);
bool equal(const char *a, const char *b);
bool starts_with(const char *string, const char *start);
bool ends_with(const char *string, const char *end);

/* A C string literal. */
const char *quoted(const char *string);

/* The path without any ./ at its start, which clang adds to some. */
const char *without_dot(const char *path);

/* A string that grows. `characters` is NULL until something is appended. */
typedef struct text {
    char *characters;
    size_t length, capacity;
} text;

LIKE_PRINTF(2) void append(text *to, const char *pattern, ...);

typedef struct cell {
    void *item;
    struct cell *next;
} cell;

typedef struct list {
    cell *first, *last;
    size_t count;
} list;

void list_add(list *to, const void *item);
void list_add_once(list *to, const void *item);
bool list_has(list items, const void *item);

/* Also visits the items that are added while it runs. */
#define FOR_EACH(type, name, items)                                                                \
    for (type *name = NULL, *name##_at = (void *)(items).first;                                    \
         name##_at && (name = ((const cell *)(const void *)name##_at)->item);                      \
         name##_at = (void *)((const cell *)(const void *)name##_at)->next)

/* From strings to lists. */
typedef struct map {
    void *root;
} map;

void map_add(map *to, const char *key, const void *item);
list map_all(const map *from, const char *key);
void *map_first(const map *from, const char *key);

typedef struct place {
    const char *file;
    unsigned line;
} place;

/* Each prints "file:line: ..." as a compiler does, and a repeated message only once. */
LIKE_PRINTF(2) bool report_error(place at, const char *pattern, ...); /* returns false */
LIKE_PRINTF(2) void report_warning(place at, const char *pattern, ...);

/* Ends the program if an error has been reported. */
void stop_on_errors(void);

#endif
