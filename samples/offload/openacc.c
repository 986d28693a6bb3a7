/* How do I write a kernel on a nested structure in plain C, with OpenACC?
 *
 * An arena's pointers are the same on the GPU, so there are no data clauses: deviceptr says so for
 * each root, and the loop follows the rest. OpenACC runs the loop on a stream of its own, which
 * knows nothing of the move, so um_wait comes between them. */
#include <err.h>
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>
#include <umnest/umnest.h>

enum { ROWS = 2000 };

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

/* The arena and the loops must be on the same device, be it a GPU or the host. */
static um_arena *create_arena(void) {
    um_arena_options options = UM_INIT(um_arena_options);
    if (acc_get_num_devices(acc_device_nvidia) == 0)
        options.memory = UM_MEMORY_HOST;
    um_arena *arena = um_arena_create(&options);
    require(arena != NULL);
    if (um_arena_device(arena) >= 0) {
        acc_set_device_num(um_arena_device(arena), acc_device_nvidia);
    } else {
        puts("No GPU is in use, so the CPU does the work.");
        acc_set_device_type(acc_device_host);
    }
    return arena;
}

/* y = Lx, where row i of the lower triangle L has i + 1 elements. */
static void multiply(double *const *lower, const double *x, double *y) {
#pragma acc parallel loop gang deviceptr(lower, x, y)
    for (int i = 0; i < ROWS; i++) {
        double sum = 0;
#pragma acc loop vector reduction(+ : sum)
        for (int j = 0; j <= i; j++)
            sum += lower[i][j] * x[j];
        y[i] = sum;
    }
}

int main(void) {
    um_arena *arena = create_arena();
    size_t lengths[ROWS];
    for (size_t i = 0; i < ROWS; i++)
        lengths[i] = i + 1;
    double **lower = UM_RAGGED(arena, double, ROWS, lengths);
    double *x = um_calloc(arena, ROWS, sizeof *x), *y = um_calloc(arena, ROWS, sizeof *y);
    require(lower && x && y);
    for (int i = 0; i < ROWS; i++) {
        x[i] = 2 * i + 1;
        for (int j = 0; j <= i; j++)
            lower[i][j] = i + 1;
    }

    require(um_to_device(arena, NULL) == UM_OK && um_wait(arena) == UM_OK);
    multiply(lower, x, y); /* returns when the loop has ended */
    require(um_to_host(arena, NULL) == UM_OK);

    /* The first n odd numbers add up to n squared. */
    for (int i = 0; i < ROWS; i++)
        if (y[i] != (i + 1.0) * (i + 1.0) * (i + 1.0))
            errx(EXIT_FAILURE, "row %d is wrong", i);
    printf("All %d rows are right.\n", ROWS);
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
