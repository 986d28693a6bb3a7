/* Parses the user's header with libclang, and answers what it declares. */
#ifndef TOOLS_SHAPES_HEADER_H
#define TOOLS_SHAPES_HEADER_H

#include "types.h"

typedef struct header {
    const char *path; /* as given: a file, or a name on the include path */
    list flags;       /* the compiler's */
    bool is_cpp;
    CXIndex index;
    CXTranslationUnit unit;

    const char *found_at;
    bool is_guarded; /* all of it, as clang sees it */
    list files;      /* the header, and all that it includes */
    list records;    /* in the order of their definitions */
    map typedefs, tags;
    map names;             /* functions, variables, typedefs, enumerators and macros */
    map macros;            /* those without parameters */
    map macro_cursors;     /* of all macros */
    list templates;        /* the cursors of class templates */
    map inner_enumerators; /* to the record whose braces hold them */
} header;

/* Ends the program if the header does not compile. */
header *header_read(const char *path, list flags);

/* Parses the header followed by `code`. The caller disposes of the result. */
CXTranslationUnit header_parse_with(const header *source, const char *code);

/* False if a second #include of it would not compile. */
bool header_can_be_repeated(const header *source);

/* Whether `name` is a macro whose expansion may hold the token. */
bool header_macro_has(const header *source, const char *name, const char *token);

/* The name of the file that holds such code, in messages. */
#define HEADER_MAIN_FILE "umnest-shapes-input"

/* `name` is a typedef name or a tag, or "struct TAG". NULL if that defines no record. */
record *header_find_record(const header *source, const char *name);

/* A name by which header_find_record finds the record. */
const char *header_name_record(const header *source, const record *named);

#endif
