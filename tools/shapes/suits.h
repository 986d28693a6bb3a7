/* Tests that a rule's right side suits the member on its left. */
#ifndef TOOLS_SHAPES_SUITS_H
#define TOOLS_SHAPES_SUITS_H

#include "rules.h"

/* Reports an error if it does not. Errors of C in the expressions are left to clang. */
bool rule_suits(const rule_book *book, const rule *given);

#endif
