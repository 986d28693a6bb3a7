/* How do I broadcast a nested struct without flattening it by hand?
 *
 *     mpirun --bind-to none -n 2 mpi_broadcast
 *
 * Rank 0 builds a library of materials with malloc, and packs it. Every rank unpacks the bytes into
 * an arena on its own GPU, where a kernel follows the pointers to sum each material's densities. */
#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <umnest/umnest.h>

enum { MATERIALS = 1000 };

typedef struct library {
    const char *title;
    size_t count;
    size_t *lengths;
    double **densities; /* a row for each material */
} library;

static void library_shape(um_walk *walk, const void *object, const void *context) {
    const library *l = object;
    (void)context;
    UM_STRING(walk, l->title);
    if (UM_ARRAY(walk, l->lengths, l->count) && UM_ARRAY(walk, l->densities, l->count))
        for (size_t i = 0; i < l->count; i++)
            UM_ARRAY(walk, l->densities[i], l->lengths[i]);
}

/* A rank that merely exited would leave the others waiting. */
static void require(bool succeeded, const char *problem) {
    if (succeeded)
        return;
    fprintf(stderr, "mpi_broadcast: %s\n", problem);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t bytes) {
    void *memory = malloc(bytes);
    require(memory != NULL, "out of memory");
    return memory;
}

/* Material i has the densities 1, 2, and so on. */
static void pack_library(void **image, size_t *bytes) {
    size_t lengths[MATERIALS];
    double *densities[MATERIALS];
    for (size_t i = 0; i < MATERIALS; i++) {
        lengths[i] = 1 + i * 37 % 101;
        densities[i] = allocate(lengths[i] * sizeof(double));
        for (size_t j = 0; j < lengths[i]; j++)
            densities[i][j] = (double)j + 1;
    }
    library l = {"alloys", MATERIALS, lengths, densities};
    require(um_pack(image, bytes, &l, 1, sizeof l, library_shape, NULL) == UM_OK, um_error());
    for (size_t i = 0; i < MATERIALS; i++)
        free(densities[i]);
}

/* MPI counts in ints, so an image of 2 GiB or more goes in parts. */
static void broadcast(void **image, size_t *bytes, int rank) {
    MPI_Bcast(bytes, sizeof *bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank != 0)
        *image = allocate(*bytes);
    for (size_t sent = 0; sent < *bytes; sent += INT_MAX) {
        int part = *bytes - sent < INT_MAX ? (int)(*bytes - sent) : INT_MAX;
        MPI_Bcast((char *)*image + sent, part, MPI_BYTE, 0, MPI_COMM_WORLD);
    }
}

static double total_density(um_arena *arena, const library *l) {
    double *sums = um_calloc(arena, l->count, sizeof *sums), total = 0;
    um_rows rows = UM_RAGGED_ROWS(l->densities, l->count, l->lengths);
    require(sums && um_reduce_rows(rows, UM_REDUCE_SUM, sums, NULL) == UM_OK &&
                um_to_host(arena, NULL) == UM_OK,
            um_error());
    for (size_t i = 0; i < l->count; i++) {
        require(2 * sums[i] == (double)(l->lengths[i] * (l->lengths[i] + 1)), "a sum is wrong");
        total += sums[i];
    }
    return total;
}

int main(int argc, char **argv) {
    int rank = 0;
    void *image = NULL;
    size_t bytes = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        pack_library(&image, &bytes);
    broadcast(&image, &bytes, rank);

    um_arena *arena = um_arena_create(NULL); /* the launcher's local rank picks the GPU */
    require(arena != NULL, um_error());
    const library *l = um_unpack(arena, image, bytes, NULL, sizeof *l, library_shape, NULL);
    require(l != NULL, um_error());
    free(image);

    double total = total_density(arena, l);
    printf("rank %d has %zu %s with a total density of %.0f, summed on ", rank, l->count, l->title,
           total);
    if (um_arena_device(arena) < 0)
        puts("the CPU");
    else
        printf("GPU %d\n", um_arena_device(arena));
    um_arena_destroy(arena);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
