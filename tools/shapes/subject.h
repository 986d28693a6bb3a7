/* Reads the left side of a rule, and finds what it names in the header. */
#ifndef TOOLS_SHAPES_SUBJECT_H
#define TOOLS_SHAPES_SUBJECT_H

#include "rules.h"

/* Reads a typedef name, a tag, or `struct TAG`, and steps over it. Reports an error and returns
 * NULL if that is no record. */
record *read_record_name(const header *source, const token **at, place line);

/* Fills in the rule's path, indices and type from the tokens after the record's name. */
bool read_path(rule *into, const token *first, const token *end);

#endif
