/* The code that you already have. It knows nothing of umnest or CUDA. */
#ifndef TRIANGLE_H
#define TRIANGLE_H

typedef struct triangle {
    int count;
    double **rows; /* row i has i + 1 numbers */
} triangle;

/* Pascal's triangle, or NULL with errno set. */
triangle *triangle_create(int count);
void triangle_free(triangle *t);

#endif
