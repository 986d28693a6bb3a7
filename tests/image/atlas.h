/* A structure that uses every macro. The stored images hold it, so it must never change. */
#ifndef UMNEST_TESTS_IMAGE_ATLAS_H
#define UMNEST_TESTS_IMAGE_ATLAS_H

#include <umnest/umnest.h>

enum { TOWNS = 3, ROWS = 4, HEIGHTS = 5, SAMPLES = 40 };

typedef struct town {
    struct town *next, *first; /* a ring */
    const char *name;
    double *position; /* as many as the atlas has dimensions; the first two towns share theirs */
} town;

typedef struct survey {
    int64_t count;
    float samples[];
} survey;

typedef struct __attribute__((packed)) label {
    char initial;
    const char *text;
} label;

typedef struct atlas {
    int dimensions, row_count;
    town *towns;
    int *lengths;
    int16_t **rows;
    double *heights, *heights_end; /* the first is one-based */
    survey *latest;
    label *title;
    void *log, *texture; /* dropped, and kept */
} atlas;

um_shape atlas_shape;

/* In ordinary memory, all of which atlas_free frees. */
atlas *atlas_create(void);
void atlas_free(atlas *a);

/* Whether it has all that atlas_create gave it, but for the dropped pointer. */
bool atlas_is_whole(const atlas *a);

#endif
