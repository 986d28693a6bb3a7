/* Guesses the line for a site from the types and names around it. A guess is only ever shown to the
 * user, in a draft or in a message. */
#ifndef TOOLS_SHAPES_GUESS_H
#define TOOLS_SHAPES_GUESS_H

#include "plan.h"

typedef struct guess {
    record *owner;
    const char *subject, *action; /* the two sides of the line */
    const char *type;
} guess;

const guess *guess_line(const header *source, const site *at);

/* An array of length 1 that ends its struct, and is not named as padding. */
bool may_be_old_tail(const site *at);

/* A record such as pthread_mutex_t or FILE, whose members are not for programs to use. */
bool is_private_to_system(record *judged);

#endif
