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

/* As <signal.h> does for sa_handler. */
#define cells lines[0].cells

#ifdef __cplusplus
}
#endif

#endif
