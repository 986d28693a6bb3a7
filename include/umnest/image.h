/** @file
 * Structures that leave the process: save and load them, or send them as bytes.
 *
 * An image is a one-way clone with its pointers as offsets, a format version, a checksum and a
 * fingerprint of the members that its shape named. A file and a packed buffer hold the same bytes,
 * and every later release opens them. Whatever is wrong with a file or an image gives
 * UM_ERROR_FILE. */
#ifndef UMNEST_IMAGE_H
#define UMNEST_IMAGE_H

#include <umnest/clone.h>

/** Writes `count` objects, and all that they lead to, to a file. It takes the arguments of
 * um_clone(). The file is replaced whole or not at all, and is on the disk when the call returns.
 * Dropped pointers are saved as NULL. A kept pointer that is not NULL is refused, and so is a
 * member that holds addresses and is not named.
 *
 * A symbolic link is followed. An old file keeps its owner, group, mode, ACL and extended
 * attributes. The call fails if it cannot keep those, if the file has other hard links, or if it is
 * no regular file. A killed process may leave a `.umnest-*.tmp` beside it. The call needs the
 * memory of a clone and of the whole image. Types are aligned to at most 65,536. */
UM_API um_status um_save(const char *path, const void *root, size_t count, size_t size,
                         um_shape *shape, const void *context);

/** Reads a file that um_save() wrote into a one-way clone, which um_clone_free() frees. It tests
 * the checksum and every offset, and then walks the result with the shape, which must name what the
 * saving shape named: pointers of the same places, names, counts and element types. `count` may be
 * NULL, and else gets the number of root objects. A failure returns NULL, and leaves the arena as
 * it was.
 *
 * A NULL shape skips the walk. Beside the arena, the call needs about a byte for each pointer, 1/64
 * of the image for each of the first eight pairs of a shape and a size, up to 100 bytes for each
 * struct of a later pair, and 32 for each that awaits its shape. To name a pointer that does not
 * fit, it runs the shapes again, with 50 bytes for each pointer. */
UM_API void *um_load(um_arena *arena, const char *path, size_t *count, size_t size, um_shape *shape,
                     const void *context);

/** Like um_save(), but into a new buffer in ordinary memory, which the caller frees with `free`. */
UM_API um_status um_pack(void **image, size_t *bytes, const void *root, size_t count, size_t size,
                         um_shape *shape, const void *context);

/** Like um_load(), but from a buffer that the host can read. The buffer needs no alignment, and may
 * be freed as soon as the call returns. */
UM_API void *um_unpack(um_arena *arena, const void *image, size_t bytes, size_t *count, size_t size,
                       um_shape *shape, const void *context);

#endif
