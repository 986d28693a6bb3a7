/* Keeps a line's expressions from reading through what nothing has tested: a context that is NULL,
 * and in a condition the pointer that the line describes, since that is named only afterwards. */
#ifndef TOOLS_SHAPES_GUARDS_H
#define TOOLS_SHAPES_GUARDS_H

#include "rules.h"

/* C for one of the rule's expressions, in a function that has `um_w` and returns a number. */
const char *spell_guarded(const rule_book *book, const rule *given, expression part);

/* By its name, or through a macro of the header. */
bool may_read_context(const rule_book *book, expression part);

#endif
