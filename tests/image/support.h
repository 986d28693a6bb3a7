/* Images in buffers and in files. */
#ifndef UMNEST_TESTS_IMAGE_SUPPORT_H
#define UMNEST_TESTS_IMAGE_SUPPORT_H

#include "arenas.h"
#include "atlas.h"
#include "format.h"

/* The caller frees `start`. */
typedef struct image {
    char *start;
    size_t bytes;
} image;

image pack(const void *root, size_t count, size_t size, um_shape *shape, const void *context);
image pack_atlas(void);

image read_file(const char *path);
void write_file(const char *path, const void *start, size_t bytes);

/* For an object that is one `float *`, with the row's width, a size_t, as the context. */
um_shape row_shape;

/* test_every_kind in a new, empty working directory, which it then removes. */
int test_in_new_folder(int argc, char **argv, const CU_TestInfo *tests, size_t count);

#endif
