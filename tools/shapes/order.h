/* Puts a pointer before the steps whose expressions read through it.
 *
 * um_check tests a pointer when the shape names it. So in `rows[i] = self->lengths[i]`, lengths
 * must be named first, and rows left alone if lengths turns out to be unreadable. */
#ifndef TOOLS_SHAPES_ORDER_H
#define TOOLS_SHAPES_ORDER_H

#include "plan.h"

/* Sorts the steps, and fills in their `reads` and `needs`. The steps inside them are done already.
 */
void order_steps(list *steps);

#endif
