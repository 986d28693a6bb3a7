/* The lines of a .shapes file. docs/generator.md has the language.
 *
 * A path leads from a record to something in or behind it, as in ".rows[].values". Its subscripts
 * are left empty, so that equal paths are equal strings. */
#ifndef TOOLS_SHAPES_RULES_H
#define TOOLS_SHAPES_RULES_H

#include "header.h"
#include "tokens.h"

/* Those from ACTION_LINK on do not follow the pointer. */
typedef enum action {
    ACTION_COUNT,
    ACTION_BYTES,
    ACTION_UNTIL,
    ACTION_STRING,
    ACTION_LINK,
    ACTION_DROP,
    ACTION_KEEP,
    ACTIONS
} action;

/* Its tokens. Both are NULL if the line has no such part. */
typedef struct expression {
    const token *first, *end;
} expression;

/* One line of the form TYPE.PATH = ACTION. */
typedef struct rule {
    place place;
    const char *subject; /* the left side, as written */
    record *owner;
    const char *path;
    expression member; /* the path as written, after its first dot */
    list indices;      /* the names in its subscripts */
    const type *type;  /* of what the path leads to */

    action action;
    expression amount; /* the count, the bytes, or what ends an `until` */
    expression room;   /* after `of` */
    expression origin; /* after `from` */
    expression condition;
    record *cast; /* after `as` */

    bool is_used, is_being_planned;
} rule;

/* A record that the file names. */
typedef struct naming {
    record *record;
    const char *name;
    place place;
    bool is_demanded;     /* by a `shape` line */
    const char *function; /* from `shape TYPE as FUNCTION`, or NULL */
} naming;

typedef struct rule_book {
    const header *header;
    const char *path;
    list rules, namings;
    map by_path;
    const char *context; /* C for its type, or NULL */
    record *context_record;
    place context_place;
} rule_book;

/* Ends the program if a line is wrong. */
rule_book *rules_read(const header *source, const char *path);

/* Reports an error and adds nothing if the line is wrong. */
void rules_add_line(rule_book *book, const char *line, place at);

/* Reads a typedef name, a tag, or `struct TAG`, and steps over it. Reports an error and returns
 * NULL if that is no record. */
record *read_record_name(const header *source, const token **at, place line);

/* The rules for exactly this path, in the file's order. */
list rules_for(const rule_book *book, const record *owner, const char *path);

/* Whether a rule's path goes on from this one. */
bool rules_go_past(const rule_book *book, const record *owner, const char *path);

/* Puts i, j, k and so on into a path's subscripts. */
const char *spell_path(const char *path);

/* The names that every expression may use. */
static inline bool is_own_name(const char *name) {
    return equal(name, "self") || equal(name, "context") || equal(name, "item");
}

/* Runs over those that a rule has. */
#define FOR_EACH_EXPRESSION(name, given)                                                           \
    for (const expression                                                                          \
             name##_all[] = {(given)->amount, (given)->room, (given)->origin, (given)->condition}, \
             *name = name##_all;                                                                   \
         name < name##_all + sizeof name##_all / sizeof *name; name++)                             \
        if (name->first)

static inline bool follows_pointer(const rule *given) {
    return given->action < ACTION_LINK;
}

static inline bool has_count_of_one(const rule *given) {
    return given->action == ACTION_COUNT && !given->origin.first && !given->room.first &&
           equal(text_between(given->amount.first, given->amount.end), "1");
}

#endif
