/* Each writes the structure to `path` with cereal, and gives the milliseconds of loading it. */
#ifndef UMNEST_BENCH_PEERS_CEREAL_H
#define UMNEST_BENCH_PEERS_CEREAL_H

#include "../tree.h"

#ifdef __cplusplus
extern "C" {
#endif

double bench_cereal_rows(const char *path, float *const *rows, size_t count, size_t width);
double bench_cereal_tree(const char *path, const bench_node *root);

#ifdef __cplusplus
}
#endif

#endif
