/* Images in buffers and in files. */
#include "scene.h"

#include <stdio.h>
#include <unistd.h>

static um_status through_image(scene *s) {
    void *image = NULL;
    size_t bytes = 0;
    um_status status = um_pack(&image, &bytes, s->nodes, 1, sizeof(node), node_shape, NULL);
    if (status == UM_OK)
        status = made(um_unpack(s->arena, image, bytes, NULL, sizeof(node), node_shape, NULL));
    free(image);
    return status;
}

static um_status through_file(scene *s) {
    char path[] = P_tmpdir "/umnest-sweep-XXXXXX";
    REQUIRE(close(mkstemp(path)) == 0);
    um_status status = um_save(path, s->nodes, 1, sizeof(node), node_shape, NULL);
    if (status == UM_OK)
        status = made(um_load(s->arena, path, NULL, sizeof(node), node_shape, NULL));
    REQUIRE(unlink(path) == 0);
    return status;
}

#define CALLS(X) X(image, through_image(s)) X(file, through_file(s))

DEFINE_CALLS(image_calls, CALLS);
