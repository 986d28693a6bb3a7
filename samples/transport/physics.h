/* The code that you already have: neutrons cross a wall of several layers, one flight at a time.
 * Nothing here knows of umnest. Lengths are in cm, energies in MeV and cross sections in barns. */
#ifndef TRANSPORT_PHYSICS_H
#define TRANSPORT_PHYSICS_H

#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE static inline __host__ __device__
#else
#define ANYWHERE static inline
#endif

#define THERMAL_ENERGY 2.5e-8 /* a neutron as slow as this is followed no further */

typedef struct CrossSection {
    double scatter, absorb;
} CrossSection;

typedef struct Nuclide {
    double mass; /* in neutron masses */
    int points;
    double *energies; /* rising */
    CrossSection *cross_sections;
} Nuclide;

typedef struct Ingredient {
    Nuclide *nuclide; /* materials share these */
    double density;   /* atoms in a barn-cm */
} Ingredient;

typedef struct Material {
    int ingredient_count;
    Ingredient *ingredients;
} Material;

typedef struct Layer {
    double thickness;
    Material *material;
    int bins;
    double *heat; /* the energy left at each depth */
} Layer;

/* One that is lost starts again from the beam, for as long as the beam is on. */
typedef struct Neutron {
    uint64_t random;
    double energy; /* 0 while it is lost */
    double depth, cosine;
    int layer;
    int steps;
    double emitted, reflected; /* energy, over all its lives */
} Neutron;

typedef struct Wall {
    int layer_count, neutron_count;
    Layer *layers;
    Neutron *neutrons;
} Wall;

/* What one flight leaves for the caller to record. */
typedef struct Outcome {
    double *bin; /* where `heat` belongs, or NULL */
    double heat;
    double transmitted; /* the energy with which it left by the far side, or 0 */
} Outcome;

/* Between 0 and 1, and never either. It is Knuth's 64-bit linear congruential generator. */
ANYWHERE double draw(Neutron *neutron) {
    neutron->random = neutron->random * 6364136223846793005U + 1442695040888963407U;
    return ((double)(neutron->random >> 12) + 0.5) / 4503599627370496.0;
}

/* The chances, in each cm, of meeting this ingredient. */
ANYWHERE CrossSection look_up(const Ingredient *ingredient, double energy) {
    const Nuclide *nuclide = ingredient->nuclide;
    int low = 0, high = nuclide->points;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        if (nuclide->energies[middle] <= energy)
            low = middle;
        else
            high = middle;
    }
    CrossSection found = nuclide->cross_sections[low];
    found.scatter *= ingredient->density;
    found.absorb *= ingredient->density;
    return found;
}

ANYWHERE double chance_of_collision(const Material *material, double energy) {
    double total = 0;
    for (int i = 0; i < material->ingredient_count; i++) {
        CrossSection chance = look_up(&material->ingredients[i], energy);
        total += chance.scatter + chance.absorb;
    }
    return total;
}

/* The energy that is left after a collision; 0 if the neutron is absorbed. */
ANYWHERE double collide(const Material *material, double total, Neutron *neutron) {
    double pick = draw(neutron) * total;
    for (int i = 0; i < material->ingredient_count; i++) {
        pick -= look_up(&material->ingredients[i], neutron->energy).scatter;
        if (pick < 0) {
            double mass = material->ingredients[i].nuclide->mass;
            double least = (mass - 1) * (mass - 1) / ((mass + 1) * (mass + 1));
            double energy = neutron->energy * (least + (1 - least) * draw(neutron));
            return energy > THERMAL_ENERGY ? energy : 0;
        }
    }
    return 0;
}

ANYWHERE void leave_layer(const Wall *wall, Neutron *neutron, Outcome *outcome) {
    neutron->layer += neutron->cosine > 0 ? 1 : -1;
    if (neutron->layer < 0) {
        neutron->reflected += neutron->energy;
        neutron->energy = 0;
    } else if (neutron->layer == wall->layer_count) {
        outcome->transmitted = neutron->energy;
        neutron->energy = 0;
    } else {
        neutron->depth = neutron->cosine > 0 ? 0 : wall->layers[neutron->layer].thickness;
    }
}

/* Takes a neutron to its next collision or to the edge of its layer. It writes only `neutron`. */
ANYWHERE Outcome fly(const Wall *wall, Neutron *neutron, double beam_energy) {
    Outcome outcome = {0, 0, 0};
    neutron->steps++;
    if (neutron->energy == 0) {
        if (beam_energy == 0)
            return outcome;
        neutron->energy = beam_energy;
        neutron->emitted += beam_energy;
        neutron->depth = 0;
        neutron->cosine = 1;
        neutron->layer = 0;
    }
    const Layer *layer = &wall->layers[neutron->layer];
    double total = chance_of_collision(layer->material, neutron->energy);
    neutron->depth += neutron->cosine * -log(draw(neutron)) / total;
    if (neutron->depth < 0 || neutron->depth > layer->thickness) {
        leave_layer(wall, neutron, &outcome);
        return outcome;
    }
    double energy = collide(layer->material, total, neutron);
    int bin = (int)(neutron->depth / layer->thickness * layer->bins);
    outcome.bin = &layer->heat[bin < layer->bins ? bin : layer->bins - 1];
    outcome.heat = neutron->energy - energy;
    neutron->energy = energy;
    neutron->cosine = 2 * draw(neutron) - 1;
    return outcome;
}

#endif
