/* Decides which shapes are written, and under which names.
 *
 * A shape is required if the file names its record or a required shape points at it. A record that
 * is only embedded is an exception, since the outer struct's lines may be what describes it: its
 * shape is written if it is complete by itself. */
#ifndef TOOLS_SHAPES_SELECT_H
#define TOOLS_SHAPES_SELECT_H

#include "plan.h"

/* Ends the program if a required shape has a problem, or a line has no effect. */
plan *plan_required_shapes(rule_book *book);

#endif
