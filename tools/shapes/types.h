/* C's types, reduced to what a shape depends on. Typedefs and qualifiers are resolved. */
#ifndef TOOLS_SHAPES_TYPES_H
#define TOOLS_SHAPES_TYPES_H

#include "support.h"

#include <clang-c/Index.h>

typedef enum type_kind {
    TYPE_CHARACTER,
    TYPE_INTEGER,
    TYPE_OTHER_VALUE,
    TYPE_OPAQUE, /* void, or declared and not defined: its size is unknown */
    TYPE_FUNCTION,
    TYPE_POINTER,
    TYPE_ARRAY,
    TYPE_RECORD,
    TYPE_CPP_ONLY /* a reference, or a class with a base or a virtual function */
} type_kind;

typedef struct record record;

typedef struct type {
    type_kind kind;
    const char *spelling;      /* as the header has it */
    const struct type *target; /* of a pointer, or an array's element */
    int64_t length;            /* of an array; 0 for a flexible one */
    record *record;
    list enumerators; /* their names */
    bool is_atomic;
} type;

typedef struct member {
    const char *name; /* "" for an anonymous struct or union */
    const type *type;
    int64_t offset, size;
    bool is_bit_field;
    bool is_hidden; /* private or protected, in C++ */
    place place;
} member;

/* A struct or a union. */
struct record {
    CXCursor cursor;
    place place;
    int64_t size;
    bool is_union, in_system_header;
    const char *cpp_part; /* what C cannot describe, such as "a base class", or NULL */

    const char *tag;      /* or NULL */
    const char *name;     /* a typedef's if there is one, or else the tag, or NULL */
    const char *spelling; /* C for the type, if a typedef gives it */
    record *defined_in;   /* the record whose braces hold the definition, or NULL */

    bool has_read_members, holds_pointer; /* use the functions below */
    list members;

    struct shape *shape; /* set by the plan */
};

/* Takes over a string of libclang's. */
const char *take_string(CXString string);
place place_of(CXSourceLocation location);

const type *type_of(CXType declared);

/* The one record for a definition. */
record *record_of(CXCursor definition);

list members_of(record *owner);

/* Looks inside anonymous structs and unions too, as C does. NULL if there is none. */
const member *find_member(record *owner, const char *name);

/* The compiler defines it, and no program can name it: the struct inside a va_list. */
static inline bool is_built_in(const record *judged) {
    return judged->place.line == 0;
}

/* A value of this type is a pointer or has one inside. */
bool holds_pointer(const type *of);

/* The flexible array member that ends the record, or NULL. */
const member *flexible_member(record *owner);

/* The record's type, in code that is both C and C++. */
const char *spell_record(record *wanted);

/* Applies [0] to `code` until it is no pointer or array. Returns the type that is left. */
const type *innermost(const type *outer, const char **code);

#endif
