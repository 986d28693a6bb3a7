/* How does a simulation run hundreds of steps without moving its tables at each one?
 *
 * Clone the structure and send it once. Each step then goes in with um_write and comes out with
 * um_read, and um_clone_pull_part fetches a snapshot. The simulation itself is in physics.h.
 *
 *   sample-transport [FILE]    FILE gets the snapshots, as CSV */
#include "wall.h"

#include <stdio.h>
#include <umnest/umnest.h>
#ifdef __CUDACC__
#include <umnest/device.cuh>
#endif

enum {
    GPU_NEUTRONS = 1 << 19,
    CPU_NEUTRONS = 1 << 11,
    BEAM_STEPS = 400,
    STEPS_TO_A_SNAPSHOT = 100,
    REPLAYED_NEUTRONS = 256
};

static void nuclide_shape(um_walk *walk, const void *object, const void *context) {
    const Nuclide *nuclide = (const Nuclide *)object;
    (void)context;
    UM_ARRAY(walk, nuclide->energies, nuclide->points);
    UM_ARRAY(walk, nuclide->cross_sections, nuclide->points);
}

static void ingredient_shape(um_walk *walk, const void *object, const void *context) {
    const Ingredient *ingredient = (const Ingredient *)object;
    UM_STRUCTS(walk, ingredient->nuclide, 1, nuclide_shape, context);
}

static void material_shape(um_walk *walk, const void *object, const void *context) {
    const Material *material = (const Material *)object;
    UM_STRUCTS(walk, material->ingredients, material->ingredient_count, ingredient_shape, context);
}

static void layer_shape(um_walk *walk, const void *object, const void *context) {
    const Layer *layer = (const Layer *)object;
    UM_STRUCTS(walk, layer->material, 1, material_shape, context);
    UM_ARRAY(walk, layer->heat, layer->bins);
}

static void wall_shape(um_walk *walk, const void *object, const void *context) {
    const Wall *wall = (const Wall *)object;
    UM_STRUCTS(walk, wall->layers, wall->layer_count, layer_shape, context);
    UM_ARRAY(walk, wall->neutrons, wall->neutron_count);
}

/* All that passes between the host and the kernel in one step. */
typedef struct Step {
    double beam_energy;
    int number;
    int in_flight; /* the kernel's answer */
} Step;

/* What lives in the arena. */
typedef struct Scene {
    Wall *wall;
    Step *step;
    um_vector *transmitted; /* the energy of each neutron that got through */
} Scene;

/* The beam's energy climbs from 1 to 14 MeV, and then it is switched off. */
static double beam_energy_at(int step) {
    return step < BEAM_STEPS ? 1 + 13.0 * step / BEAM_STEPS : 0;
}

/* The threads of a GPU share the totals and the vector. The CPU's one thread needs no such care. */
#ifdef __CUDA_ARCH__
#define ADD(total, amount) atomicAdd(total, amount)
#define APPEND(vector, energy) um_device_vector_push(vector, energy)
#else
#define ADD(total, amount) (*(total) += (amount))
#define APPEND(vector, energy) append_if_room(vector, energy)
static bool append_if_room(um_vector *vector, double energy) {
    if (vector->length == vector->capacity) {
        vector->refused++;
        return false;
    }
    ((double *)vector->data)[vector->length++] = energy;
    return true;
}
#endif

/* A neutron that finds no room in the vector changes nothing, so the step can be run again. */
ANYWHERE void advance(Scene scene, int index) {
    Neutron neutron = scene.wall->neutrons[index];
    if (neutron.steps > scene.step->number)
        return;
    Outcome outcome = fly(scene.wall, &neutron, scene.step->beam_energy);
    if (outcome.transmitted > 0 && !APPEND(scene.transmitted, outcome.transmitted))
        return;
    if (outcome.bin)
        ADD(outcome.bin, outcome.heat);
    if (neutron.energy > 0)
        ADD(&scene.step->in_flight, 1);
    scene.wall->neutrons[index] = neutron;
}

#ifdef __CUDACC__
__global__ void advance_each(Scene scene, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count)
        advance(scene, index);
}
#endif

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

/* Where the CPU stands in for the kernel, the arena stays on the host. The rest is the same. */
static void advance_all(um_arena *arena, Scene scene, int count) {
    if (um_arena_device(arena) < 0) {
        for (int index = 0; index < count; index++)
            advance(scene, index);
        return;
    }
#ifdef __CUDACC__
    require(um_to_device(arena, NULL) == UM_OK); /* moves nothing if the arena is there already */
    advance_each<<<um_grid_size(count, 256), 256>>>(scene, count);
    if (cudaPeekAtLastError() != cudaSuccess)
        errx(EXIT_FAILURE, "cannot launch: %s", cudaGetErrorString(cudaGetLastError()));
#endif
}

/* Only this brings the arena back. Growing eightfold makes it rare. */
static bool grow_if_refused(um_arena *arena, um_vector *vector) {
    um_vector seen;
    require(um_read(arena, &seen, vector, sizeof seen, NULL) == UM_OK);
    if (seen.refused == 0)
        return false;
    require(um_to_host(arena, NULL) == UM_OK);
    require(um_vector_reserve(arena, vector, 8 * (seen.length + seen.refused)) == UM_OK);
    printf("Making room for %zu transmitted neutrons, and repeating the step.\n", vector->capacity);
    return true;
}

/* Refreshes the heat in the original wall from the clone, and returns its total. */
static double take_snapshot(um_arena *arena, Scene scene, Wall *wall, int steps, FILE *file) {
    double total = 0, front = 0;
    for (Layer *layer = wall->layers; layer < wall->layers + wall->layer_count; layer++) {
        size_t bytes = (size_t)layer->bins * sizeof *layer->heat;
        require(um_clone_pull_part(arena, scene.wall, layer->heat, bytes, NULL) == UM_OK);
        for (int bin = 0; bin < layer->bins; bin++) {
            double depth = front + layer->thickness * (bin + 0.5) / layer->bins;
            total += layer->heat[bin];
            if (file)
                fprintf(file, "%d,%g,%.9g\n", steps, depth, layer->heat[bin]);
        }
        front += layer->thickness;
    }
    return total;
}

/* Runs until the beam is off and the last neutron is lost. Returns the number of steps. */
static int simulate(um_arena *arena, Scene scene, Wall *wall, FILE *snapshots) {
    for (int steps = 0;;) {
        Step step = {beam_energy_at(steps), steps, 0};
        require(um_write(arena, scene.step, &step, sizeof step, NULL) == UM_OK);
        do
            advance_all(arena, scene, wall->neutron_count);
        while (grow_if_refused(arena, scene.transmitted));
        require(um_read(arena, &step, scene.step, sizeof step, NULL) == UM_OK);

        bool finished = step.beam_energy == 0 && step.in_flight == 0;
        if (++steps % STEPS_TO_A_SNAPSHOT == 0 || finished)
            printf("After %d steps, %d neutrons are in flight and the wall has taken %.0f MeV.\n",
                   steps, step.in_flight, take_snapshot(arena, scene, wall, steps, snapshots));
        if (finished)
            return steps;
    }
}

static bool nearly_equal(double a, double b) {
    return fabs(a - b) <= 1e-9 * fabs(b);
}

/* The CPU flies some of the neutrons again, through the original tables. */
static void check_paths(const Wall *wall, int steps) {
    for (int i = 0; i < wall->neutron_count; i += wall->neutron_count / REPLAYED_NEUTRONS) {
        Neutron replayed = make_neutron(i), found = wall->neutrons[i];
        for (int step = 0; step < steps; step++)
            fly(wall, &replayed, beam_energy_at(step));
        if (found.steps != steps || found.random != replayed.random ||
            !nearly_equal(found.reflected, replayed.reflected))
            errx(EXIT_FAILURE, "neutron %d took another path than on the CPU", i);
    }
}

/* What the beam gave must be in the wall, or have left by one side or the other. */
static void check_energy(const Wall *wall, const um_vector *transmitted) {
    double emitted = 0, reflected = 0, heat = 0, through = 0;
    for (int i = 0; i < wall->neutron_count; i++) {
        emitted += wall->neutrons[i].emitted;
        reflected += wall->neutrons[i].reflected;
    }
    for (int i = 0; i < wall->layer_count; i++)
        for (int bin = 0; bin < wall->layers[i].bins; bin++)
            heat += wall->layers[i].heat[bin];
    for (size_t i = 0; i < transmitted->length; i++)
        through += ((const double *)transmitted->data)[i];
    if (emitted == 0 || !nearly_equal(heat + reflected + through, emitted))
        errx(EXIT_FAILURE, "the beam gave %.12g MeV, but %.12g were found", emitted,
             heat + reflected + through);
    printf("Energy is conserved: %.1f%% is heat, %.1f%% came back, and %zu neutrons took %.1f%% "
           "through.\n",
           100 * heat / emitted, 100 * reflected / emitted, transmitted->length,
           100 * through / emitted);
}

static FILE *open_snapshots(int argc, char **argv) {
    if (argc < 2)
        return NULL;
    if (argc > 2 || argv[1][0] == '-')
        errx(2, "give no argument, or the name of a CSV file for the snapshots");
    FILE *file = fopen(argv[1], "w");
    if (!file)
        err(EXIT_FAILURE, "cannot write %s", argv[1]);
    fputs("step,depth_cm,heat_mev\n", file);
    return file;
}

int main(int argc, char **argv) {
    FILE *snapshots = open_snapshots(argc, argv);
    um_arena *arena = um_arena_create(NULL);
    require(arena != NULL);
    bool has_gpu = um_arena_device(arena) >= 0;
    if (!has_gpu)
        puts("No GPU is in use, so the CPU does the work, with fewer neutrons.");

    Wall wall = make_wall(has_gpu ? GPU_NEUTRONS : CPU_NEUTRONS);
    Scene scene;
    scene.wall = (Wall *)um_clone(arena, &wall, 1, sizeof wall, wall_shape, NULL);
    scene.step = (Step *)um_malloc(arena, sizeof(Step));
    scene.transmitted = um_vector_create(arena, sizeof(double), (size_t)wall.neutron_count / 8);
    require(scene.wall && scene.step && scene.transmitted);

    int steps = simulate(arena, scene, &wall, snapshots);
    require(um_to_host(arena, NULL) == UM_OK);
    require(um_clone_pull(arena, scene.wall) == UM_OK);

    check_paths(&wall, steps);
    check_energy(&wall, scene.transmitted);
    if (snapshots && (ferror(snapshots) || fclose(snapshots) != 0))
        err(EXIT_FAILURE, "cannot write %s", argv[1]);
    um_arena_destroy(arena);
    free_wall(&wall);
    return EXIT_SUCCESS;
}
