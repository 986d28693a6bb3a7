/* Writes a .shapes file with a guess for every pointer, each marked as not confirmed. */
#ifndef TOOLS_SHAPES_DRAFT_H
#define TOOLS_SHAPES_DRAFT_H

#include "header.h"

/* For the structs named, or for all of the header's if there are none, and all that they lead to.
 */
const char *write_draft(const header *source, list names);

#endif
