/* Builds the wall with calloc, as a program that reads its tables from files would. The tables have
 * the look of real ones, but are made up: design no shield with them. */
#ifndef TRANSPORT_WALL_H
#define TRANSPORT_WALL_H

#include "physics.h"

#include <err.h>
#include <stdlib.h>

enum { HYDROGEN, OXYGEN, IRON, BORON, NUCLIDES };
enum { STEEL, WATER, BORATED_WATER, MATERIALS };
enum { BINS_IN_A_CM = 16 };

static Nuclide nuclides[NUCLIDES];
static Material materials[MATERIALS];

static void *allocate(int count, size_t size) {
    void *memory = calloc((size_t)count, size);
    if (!memory)
        err(EXIT_FAILURE, "cannot build the wall");
    return memory;
}

/* Scattering has resonances and fades at high energies. Absorption falls with the speed. */
static Nuclide make_nuclide(double mass, int points, double scatter, double thermal_absorb) {
    const double highest_energy = 20;
    Nuclide nuclide = {mass, points, (double *)allocate(points, sizeof(double)),
                       (CrossSection *)allocate(points, sizeof(CrossSection))};
    for (int i = 0; i < points; i++) {
        double energy = THERMAL_ENERGY * pow(highest_energy / THERMAL_ENERGY, (double)i / points);
        double resonance = 1 + 0.5 * sin((mass - 1) * log(energy));
        nuclide.energies[i] = energy;
        nuclide.cross_sections[i].scatter = scatter * resonance / sqrt(1 + 20 * energy / mass);
        nuclide.cross_sections[i].absorb = thermal_absorb * sqrt(THERMAL_ENERGY / energy);
    }
    return nuclide;
}

static Material make_material(const double densities[NUCLIDES]) {
    Material material = {0, (Ingredient *)allocate(NUCLIDES, sizeof(Ingredient))};
    for (int i = 0; i < NUCLIDES; i++) {
        Ingredient ingredient = {&nuclides[i], densities[i]};
        if (ingredient.density > 0)
            material.ingredients[material.ingredient_count++] = ingredient;
    }
    return material;
}

static Layer make_layer(int material, int thickness) {
    int bins = thickness * BINS_IN_A_CM;
    Layer layer = {(double)thickness, &materials[material], bins,
                   (double *)allocate(bins, sizeof(double))};
    return layer;
}

/* The squaring keeps the random numbers of neighbours from being in step. */
static Neutron make_neutron(int number) {
    uint64_t seed = ((uint64_t)number + 1) * UINT64_C(0x9E3779B97F4A7C15);
    Neutron neutron = {(seed ^ seed >> 32) * seed, 0, 0, 0, 0, 0, 0, 0};
    return neutron;
}

static Wall make_wall(int neutron_count) {
    static const double densities[MATERIALS][NUCLIDES] = {
        {0, 0, 0.085, 0}, {0.067, 0.033, 0, 0}, {0.066, 0.033, 0, 0.001}};
    nuclides[HYDROGEN] = make_nuclide(1, 1000, 20, 0.3);
    nuclides[OXYGEN] = make_nuclide(16, 5000, 4, 0.0002);
    nuclides[IRON] = make_nuclide(56, 50000, 4, 2.6);
    nuclides[BORON] = make_nuclide(10, 2000, 3, 3800);
    for (int i = 0; i < MATERIALS; i++)
        materials[i] = make_material(densities[i]);

    Wall wall = {4, neutron_count, (Layer *)allocate(4, sizeof(Layer)),
                 (Neutron *)allocate(neutron_count, sizeof(Neutron))};
    wall.layers[0] = make_layer(STEEL, 2);
    wall.layers[1] = make_layer(WATER, 12);
    wall.layers[2] = make_layer(BORATED_WATER, 10);
    wall.layers[3] = make_layer(STEEL, 4);
    for (int i = 0; i < neutron_count; i++)
        wall.neutrons[i] = make_neutron(i);
    return wall;
}

static void free_wall(Wall *wall) {
    for (int i = 0; i < NUCLIDES; i++) {
        free(nuclides[i].energies);
        free(nuclides[i].cross_sections);
    }
    for (int i = 0; i < MATERIALS; i++)
        free(materials[i].ingredients);
    for (int i = 0; i < wall->layer_count; i++)
        free(wall->layers[i].heat);
    free(wall->layers);
    free(wall->neutrons);
}

#endif
