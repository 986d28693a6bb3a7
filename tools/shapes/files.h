/* Reading and writing files. On failure these calls print and end the program. */
#ifndef TOOLS_SHAPES_FILES_H
#define TOOLS_SHAPES_FILES_H

#include "support.h"

/* The lines of a text file with any line ends, without those ends or a byte order mark. */
list read_lines(const char *path);

/* Replaces the file whole or not at all. A NULL path is standard output. */
void write_file(const char *path, const char *contents);

bool is_same_file(const char *a, const char *b);

/* Absolute, with links resolved. NULL if there is no such file. */
const char *real_path(const char *path);

const char *folder_of(const char *path);

/* What follows #include in the file `output`, for a header that clang found by this name. */
const char *spell_include(const char *name, const char *output);

/* A rule for make or ninja. */
const char *spell_dependencies(const char *output, list inputs);

#endif
