/* The three parts of the generated header, which is C, C++ and CUDA at once. Its own names start
 * with um_, since the user's header may have taken any other. */
#ifndef TOOLS_SHAPES_EMIT_H
#define TOOLS_SHAPES_EMIT_H

#include "plan.h"

/* A line that the output turns into a #line for its own next line. */
#define OWN_LINES_AGAIN "#line OWN\n"

/* What clang says when a count is a pointer or a real number. */
#define NOT_AN_INTEGER "this count or size is not an integer"

/* Assertions of the sizes and offsets, and the types that the expressions need. */
void emit_layouts(text *code, const plan *whole);

/* A function for each of the user's expressions, under a #line for its place in the .shapes file.
 * With `checked` they also assert their types, in a way that is only for clang. */
void emit_expressions(text *code, const plan *whole, bool checked);

void emit_shapes(text *code, const plan *whole);

/* The name of a rule's function or type. `part` is count, first, holds or item. */
const char *name_for(const rule *given, const char *part);

/* A C string literal. */
const char *quoted(const char *string);

#endif
