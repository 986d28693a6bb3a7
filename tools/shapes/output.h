/* Puts the generated header together, once clang has accepted the user's expressions. */
#ifndef TOOLS_SHAPES_OUTPUT_H
#define TOOLS_SHAPES_OUTPUT_H

#include "plan.h"

/* Ends the program if an expression does not compile. */
void check_expressions(const plan *whole);

/* The text for the file `path`, which is NULL for standard output. */
const char *write_header(const plan *whole, const char *path);

#endif
