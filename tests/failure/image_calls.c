/* Packing and unpacking. Saving and loading allocate nothing more. */
#include "scene.h"

static um_status through_image(scene *s) {
    void *image = NULL;
    size_t bytes = 0;
    um_status status = um_pack(&image, &bytes, s->nodes, 1, sizeof(node), node_shape, NULL);
    if (status == UM_OK)
        status = made(um_unpack(s->arena, image, bytes, NULL, sizeof(node), node_shape, NULL));
    free(image);
    return status;
}

#define CALLS(X) X(image, through_image(s))

DEFINE_CALLS(image_calls, CALLS);
