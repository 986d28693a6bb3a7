#include "triangle.h"

#include <stdlib.h>

triangle *triangle_create(int count) {
    triangle *t = calloc(1, sizeof *t);
    if (t)
        t->rows = calloc((size_t)count, sizeof *t->rows);
    for (int i = 0; t && t->rows && i < count; i++) {
        double *row = t->rows[i] = malloc(((size_t)i + 1) * sizeof *row);
        if (!row)
            break;
        for (int j = 0; j <= i; j++)
            row[j] = j == 0 || j == i ? 1 : t->rows[i - 1][j - 1] + t->rows[i - 1][j];
        t->count++;
    }
    if (t && t->count == count)
        return t;
    triangle_free(t);
    return NULL;
}

void triangle_free(triangle *t) {
    if (!t)
        return;
    for (int i = 0; i < t->count; i++)
        free(t->rows[i]);
    free(t->rows);
    free(t);
}
