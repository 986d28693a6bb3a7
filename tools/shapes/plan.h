/* Works out what each shape function does, by walking its record beside the rules.
 *
 * An embedded struct is walked in place, so the library's messages get whole paths, and the outer
 * struct can have lines of its own for it. So are the elements of a table. Only a pointer to a
 * named struct ends the walk, and hands over to that struct's shape. */
#ifndef TOOLS_SHAPES_PLAN_H
#define TOOLS_SHAPES_PLAN_H

#include "rules.h"

#include <string.h>

/* A record that the walk is inside. Its own rules apply there, with it as `self`. */
typedef struct frame {
    record *record;
    const char *path;           /* from the shape's record */
    const char *self, *context; /* C for the two pointers */
    unsigned loops;             /* around it */
    const struct frame *outer;
} frame;

/* How an object ends, if a rule gives a count to the array that is its last member. */
typedef struct ending {
    const member *array;
    const struct step *tail; /* the array's, if the object's size follows from that count alone */
} ending;

/* Where the walk is. */
typedef struct site {
    const type *type;
    const char *code; /* C for the object here */
    const char *path; /* from the shape's record */
    unsigned loops;
    const frame *frame;
    const member *member; /* the latest on the way */
    const struct site
        *branch;    /* the member of a union that holds this, until a condition picks it */
    rule *blanket;  /* a drop, keep or link of something that holds this */
    ending *ending; /* of the object that this is the end of, or NULL */
    bool ends_in_union;
} site;

/* What one rule does at a site. */
typedef struct choice {
    rule *rule;         /* NULL for all the elements of an array */
    const frame *frame; /* the rule's */
    bool is_conditional;
    struct shape *target; /* of the structs that the pointer leads to, or NULL */
    list steps;           /* for each element, or for the members */
    ending ending;        /* of a struct that those steps walk in place of a target */
} choice;

/* A pointer, an array, or a struct that has a condition. The first choice that holds is taken. */
typedef struct step {
    site site;
    list choices;
    list reads; /* the paths that the expressions in and below this step read */
    list needs; /* the earlier steps whose pointers those go through */
    unsigned number;
    bool is_needed, is_ordered, is_being_ordered;
} step;

typedef struct problem {
    place place;
    const char *message;
    bool is_warning;
} problem;

typedef struct shape {
    record *record;
    list steps;
    ending ending;
    list pointed_at; /* choices with a target */
    list embedded;   /* the shapes of the records that were walked in place */
    list problems;

    const char *function;
    list other_names;
    bool is_required, is_written;
} shape;

typedef struct plan {
    rule_book *book;
    list shapes; /* of every record that the walks met, with a name or not */
    unsigned steps;
    bool is_draft; /* a guess is added to the book wherever a line is missing */
    list guesses;  /* of a draft */
} plan;

/* Adds the record's shape to the plan if it is new. plan_shape fills it in. */
shape *shape_of(plan *whole, record *described);

void plan_shape(plan *whole, shape *planned);

problem *add_problem(shape *planned, place at, const char *message);

/* Adds a problem if the rule would copy the struct that it points at without its last member. */
void require_size(shape *planned, const rule *given, record *target, const ending *end);

/* The part of the site's path that lies inside the frame. */
static inline const char *path_within(const site *at, const frame *around) {
    return at->path + strlen(around->path);
}

/* Older code declares a flexible array member with a length of 1. */
static inline bool is_flexible(const site *at) {
    return at->type->kind == TYPE_ARRAY && at->type->length <= (at->ending ? 1 : 0);
}

#endif
