/* How do I write a kernel on a nested structure in plain C, with OpenMP?
 *
 * An arena's pointers are the same on the GPU, so nothing is mapped: is_device_ptr says so for the
 * root, and the loop follows the rest. OpenMP runs the loop on a stream of its own, which knows
 * nothing of the move, so um_wait comes between them. */
#include <err.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <umnest/umnest.h>

enum { SENSORS = 10000, MOST_READINGS = 500 };

typedef struct Sensor {
    int count;
    float *readings;
    float mean;
} Sensor;

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

/* Without a GPU, or code for it, OpenMP silently runs a target region on the host. */
static bool offloads_to(int gpu) {
    int on_host = 1;
    if (gpu >= 0 && gpu < omp_get_num_devices()) {
#pragma omp target device(gpu) map(from : on_host)
        on_host = omp_is_initial_device();
    }
    return !on_host;
}

/* The host could not touch a GPU's arena between the moves. */
static um_arena *create_arena(void) {
    um_arena *arena = um_arena_create(NULL);
    if (!arena || offloads_to(um_arena_device(arena)))
        return arena;
    puts("No GPU is in use, so the CPU does the work.");
    um_arena_destroy(arena);
    um_arena_options options = UM_INIT(um_arena_options);
    options.memory = UM_MEMORY_HOST;
    return um_arena_create(&options);
}

/* The readings of sensor i rise in steps of 2, around i. */
static Sensor *make_sensors(um_arena *arena) {
    Sensor *sensors = um_calloc(arena, SENSORS, sizeof *sensors);
    require(sensors != NULL);
    for (int i = 0; i < SENSORS; i++) {
        Sensor *sensor = &sensors[i];
        sensor->count = 1 + i % MOST_READINGS;
        sensor->readings = um_calloc(arena, (size_t)sensor->count, sizeof *sensor->readings);
        require(sensor->readings != NULL);
        for (int j = 0; j < sensor->count; j++)
            sensor->readings[j] = (float)(i + 2 * j + 1 - sensor->count);
    }
    return sensors;
}

static void subtract_means(Sensor *sensors, int device) {
#pragma omp target teams distribute parallel for device(device) is_device_ptr(sensors)
    for (int i = 0; i < SENSORS; i++) {
        Sensor *sensor = &sensors[i];
        double sum = 0;
        for (int j = 0; j < sensor->count; j++)
            sum += sensor->readings[j];
        sensor->mean = (float)(sum / sensor->count);
        for (int j = 0; j < sensor->count; j++)
            sensor->readings[j] -= sensor->mean;
    }
}

static bool is_right(const Sensor *sensor, int i) {
    for (int j = 0; j < sensor->count; j++)
        if (sensor->readings[j] != (float)(2 * j + 1 - sensor->count))
            return false;
    return sensor->mean == (float)i;
}

int main(void) {
    um_arena *arena = create_arena();
    require(arena != NULL);
    Sensor *sensors = make_sensors(arena);
    int device = um_arena_device(arena) >= 0 ? um_arena_device(arena) : omp_get_initial_device();

    require(um_to_device(arena, NULL) == UM_OK && um_wait(arena) == UM_OK);
    subtract_means(sensors, device); /* returns when the loop has ended */
    require(um_to_host(arena, NULL) == UM_OK);

    for (int i = 0; i < SENSORS; i++)
        if (!is_right(&sensors[i], i))
            errx(EXIT_FAILURE, "sensor %d is wrong", i);
    printf("All %d sensors are right.\n", SENSORS);
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
