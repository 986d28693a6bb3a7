/* The header that you already have. It knows nothing of umnest. */
#ifndef SAMPLES_MESH_H
#define SAMPLES_MESH_H

#include <stdio.h>

typedef struct {
    double *position; /* the mesh knows the dimension */
} Vertex;

typedef struct {
    int corner_count;
    Vertex **corners;
    double perimeter;
} Face;

typedef struct {
    const char *name;
    int dimension, face_count;
    Face *faces;
    FILE *log;
} Mesh;

#endif
