/* How do I clone my structs without writing shapes, and keep up when they change?
 *
 * umnest-shapes makes mesh_shapes.h from mesh.h and mesh.shapes, in the build. Add a pointer to a
 * struct in mesh.h, and the build stops until mesh.shapes says where it leads. */
#include "mesh_shapes.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

#ifdef __CUDACC__
#define ON_BOTH_SIDES __host__ __device__
#else
#define ON_BOTH_SIDES
#endif

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

ON_BOTH_SIDES static void measure(Face *face, int dimension) {
    for (int i = 0; i < face->corner_count; i++) {
        const double *from = face->corners[i]->position;
        const double *to = face->corners[(i + 1) % face->corner_count]->position;
        double square = 0;
        for (int k = 0; k < dimension; k++)
            square += (to[k] - from[k]) * (to[k] - from[k]);
        face->perimeter += sqrt(square);
    }
}

#ifdef __CUDACC__
__global__ void measure_faces(Mesh *mesh) {
    measure(&mesh->faces[blockIdx.x], mesh->dimension);
}
#endif

static void run(um_arena *arena, Mesh *mesh, int face_count) {
    if (um_arena_device(arena) < 0) {
        puts("No GPU is in use, so the CPU does the work.");
        for (int i = 0; i < face_count; i++)
            measure(&mesh->faces[i], mesh->dimension);
        return;
    }
#ifdef __CUDACC__
    require(um_to_device(arena, NULL) == UM_OK);
    measure_faces<<<face_count, 1>>>(mesh);
    if (cudaPeekAtLastError() != cudaSuccess)
        errx(EXIT_FAILURE, "cannot launch: %s", cudaGetErrorString(cudaGetLastError()));
    require(um_to_host(arena, NULL) == UM_OK);
#endif
}

int main(void) {
    /* A rectangle of 3 by 4, and a triangle that shares three of its corners. */
    double points[][2] = {{0, 0}, {3, 0}, {3, 4}, {0, 4}};
    Vertex vertices[] = {{points[0]}, {points[1]}, {points[2]}, {points[3]}};
    Vertex *rectangle[] = {&vertices[0], &vertices[1], &vertices[2], &vertices[3]};
    Vertex *triangle[] = {&vertices[0], &vertices[2], &vertices[3]};
    Face faces[] = {{4, rectangle, 0}, {3, triangle, 0}};
    Mesh mesh = {"tile", 2, 2, faces, stdout};

    um_arena *arena = um_arena_create(NULL);
    require(arena != NULL);
    Mesh *clone = (Mesh *)um_clone(arena, &mesh, 1, sizeof mesh, Mesh_shape, NULL);
    require(clone != NULL);
    run(arena, clone, mesh.face_count);
    require(um_clone_pull(arena, clone) == UM_OK);

    fprintf(mesh.log, "The perimeters are %g and %g.\n", faces[0].perimeter, faces[1].perimeter);
    if (faces[0].perimeter != 14 || faces[1].perimeter != 12)
        errx(EXIT_FAILURE, "they should be 14 and 12");
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
