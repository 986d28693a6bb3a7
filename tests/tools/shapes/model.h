/* One of each thing that real headers hold. model.shapes describes it. */
#ifndef TESTS_SHAPES_MODEL_H
#define TESTS_SHAPES_MODEL_H

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHILDREN 2
#define DECLARE_SPAN(name, element)                                                                \
    typedef struct {                                                                               \
        element *items;                                                                            \
        size_t count;                                                                              \
    } name

DECLARE_SPAN(Span, const double);

typedef struct node Node;
typedef Node *NodePointer;
struct node {
    double *position;
    NodePointer child[CHILDREN];
    const struct node *parent;
};

typedef struct {
    int dimension;
    Node *root;
    const char *name;
    FILE *log;
    struct secret *handle;
    int (*compare)(const void *, const void *);
    void *on_device;
    pthread_mutex_t lock;
} Tree;

typedef struct {
    float **rows; /* before the lengths that it depends on */
    int *lengths;
    unsigned count : 12, side : 4;
    short ***cube;
    char **words;
    double (*points)[3];
    int *one_based;
} Table;

typedef struct {
    int count;
    float samples[1];
} OldWave;

typedef struct {
    size_t count;
    char *label;
    __extension__ Span parts[];
} Wave;

struct entry {
    int index;
    char *note;
};

typedef struct {
    enum { NUMBER, TEXT, WAVE, SPAN, ENTRY } tag;
    union {
        intptr_t number;
        char *text;
        Wave *wave;
        Span span;
    } as;
    void *payload;
} Value;

struct unsized {
    int *values;
};

typedef struct {
    int used, width;
    Span whole, spans[3];
    __extension__ union {
        struct {
            struct entry *entries;
            Wave *wave;
        };
        char padding[32];
    };
    struct inner {
        char *name;
    } inner;
    struct {
        int *cells;
    } * lines;
    struct unsized embedded, *pointed_at;
    OldWave *old;
    Value *values;
} Bundle;

/* Older tails, under lines of the outer struct. */
typedef struct {
    char *label;
    int count;
    float samples[1];
} Take;

typedef struct {
    int width;
    Take last;
} Track;

typedef struct {
    int width;
    Take *unlabelled, *blanked, *widened, **takes;
    Track *track;
    struct {
        int count;
        float samples[1];
    } * nameless;
} Song;

/* The target tells its own type. */
typedef struct kind {
    int is_big;
} Kind;

typedef struct cell {
    int is_big, has_other;
    Kind *kind;
    struct cell *next, *child[CHILDREN], *by_kind, *by_macro, *marked;
    void *any;
    union {
        intptr_t number;
        struct cell *other;
    } as;
} Cell;

typedef struct {
    Cell head;
    double payload[8];
} BigCell;

#define IS_BIG(cell) ((cell)->is_big)
#define IS_MARKED(cell) ((uintptr_t)(cell) % 2 == 1)

typedef struct {
    struct entry *start, *top, *end;
    char **words;
    int used, capacity;
} Stack;

typedef struct {
    int length;
    double *by_macro, *if_unknown, *optional, *if_flat;
} Point;

#define DIMENSION context->dimension

/* As <signal.h> does for sa_handler. */
#define cells lines[0].cells

#ifdef __cplusplus
}
#endif

#endif
