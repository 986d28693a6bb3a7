#include "atlas.h"

#include <stdlib.h>
#include <string.h>

static const char *const names[TOWNS] = {"Ash", "", "Thornbury"};

static void town_shape(um_walk *walk, const void *object, const void *context) {
    const town *t = object;
    const atlas *a = context;
    UM_STRUCTS(walk, t->next, 1, town_shape, a);
    UM_LINK(walk, t->first);
    UM_STRING(walk, t->name);
    UM_ARRAY(walk, t->position, a->dimensions);
}

static void label_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    const void *text = (const char *)object + offsetof(label, text);
    UM_STRING(walk, *(const char *const *)text);
}

void atlas_shape(um_walk *walk, const void *object, const void *context) {
    const atlas *a = object;
    (void)context;
    UM_STRUCTS(walk, a->towns, 1, town_shape, a);
    if (UM_ARRAY(walk, a->lengths, a->row_count) && UM_ARRAY(walk, a->rows, a->row_count))
        for (int i = 0; i < a->row_count; i++)
            UM_ARRAY(walk, a->rows[i], a->lengths[i]);
    UM_ARRAY_FROM(walk, a->heights, 1, HEIGHTS);
    UM_LINK(walk, a->heights_end);
    UM_SIZED(walk, a->latest, sizeof(survey) + SAMPLES * sizeof(float), NULL, NULL);
    UM_STRUCTS(walk, a->title, 1, label_shape, NULL);
    UM_DROP(walk, a->log);
    UM_KEEP(walk, a->texture);
}

/* The spare bytes keep it from touching the next allocation. */
static void *zeroed(size_t bytes) {
    void *memory = calloc(1, bytes + 16);
    if (!memory)
        abort();
    return memory;
}

/* Clang cannot tell UM_SIZED the type's alignment, so an image keeps that of the address. With the
 * same one each time, every atlas gives the same image. */
static survey *zeroed_survey(void) {
    enum { ROOM = 256 };
    _Static_assert(sizeof(survey) + SAMPLES * sizeof(float) < ROOM, "it needs spare bytes too");
    survey *memory = aligned_alloc(ROOM, ROOM);
    if (!memory)
        abort();
    return memset(memory, 0, ROOM);
}

static town *create_towns(void) {
    town *towns[TOWNS];
    for (int i = 0; i < TOWNS; i++)
        towns[i] = zeroed(sizeof(town));
    for (int i = 0; i < TOWNS; i++) {
        double *position = i == 1 ? towns[0]->position : zeroed(2 * sizeof(double));
        position[1] = i == 2 ? 2.5 : -1;
        *towns[i] = (town){towns[(i + 1) % TOWNS], towns[0], names[i], position};
    }
    return towns[0];
}

atlas *atlas_create(void) {
    atlas *a = zeroed(sizeof *a);
    double *heights = zeroed(HEIGHTS * sizeof *heights);
    *a = (atlas){.dimensions = 2,
                 .row_count = ROWS,
                 .towns = create_towns(),
                 .lengths = zeroed(ROWS * sizeof(int)),
                 .rows = zeroed(ROWS * sizeof(int16_t *)),
                 .heights = (double *)((uintptr_t)heights - sizeof *heights),
                 .heights_end = heights + HEIGHTS,
                 .latest = zeroed_survey(),
                 .title = zeroed(sizeof(label)),
                 .log = a};
    for (int i = 1; i < ROWS; i++) { /* row 0 is NULL, and row 1 is empty */
        a->lengths[i] = 3 * (i - 1);
        a->rows[i] = zeroed((size_t)a->lengths[i] * sizeof(int16_t));
        for (int j = 0; j < a->lengths[i]; j++)
            a->rows[i][j] = (int16_t)(100 * i + j);
    }
    for (int i = 0; i < HEIGHTS; i++)
        heights[i] = i + 1;
    a->latest->count = SAMPLES;
    for (int i = 0; i < SAMPLES; i++)
        a->latest->samples[i] = (float)i / 2;
    *a->title = (label){'N', "North"};
    return a;
}

void atlas_free(atlas *a) {
    free(a->towns->position);
    free(a->towns->next->next->position);
    free(a->towns->next->next);
    free(a->towns->next);
    free(a->towns);
    for (int i = 0; i < ROWS; i++)
        free(a->rows[i]);
    free(a->rows);
    free(a->lengths);
    free(a->heights_end - HEIGHTS);
    free(a->latest);
    free(a->title);
    free(a);
}

bool atlas_is_whole(const atlas *a) {
    bool whole = a->dimensions == 2 && a->row_count == ROWS && !a->rows[0] && a->rows[1] &&
                 a->heights_end == a->heights + HEIGHTS + 1 && a->latest->count == SAMPLES &&
                 a->title->initial == 'N' && strcmp(a->title->text, "North") == 0 &&
                 a->towns->position == a->towns->next->position;
    const town *t = a->towns;
    for (int i = 0; i < TOWNS; i++, t = t->next)
        whole &= t->first == a->towns && strcmp(t->name, names[i]) == 0 &&
                 t->position[1] == (i == 2 ? 2.5 : -1);
    for (int i = 1; i < ROWS; i++)
        for (int j = 0; j < 3 * (i - 1); j++)
            whole &= a->lengths[i] == 3 * (i - 1) && a->rows[i][j] == 100 * i + j;
    for (int i = 1; i <= HEIGHTS; i++)
        whole &= a->heights[i] == i;
    for (int i = 0; i < SAMPLES; i++)
        whole &= a->latest->samples[i] == (float)i / 2;
    return whole && t == a->towns;
}
