/* um_load and um_unpack. The data is read straight into a new one-way clone, and is then tested
 * where it lies: its checksum, its offsets, and last its shape. A failure gives the memory back. */
#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <umnest/image.h>
#include <unistd.h>

static um_status walk_data(const umi_root *root, const umi_image_header *header, const char *data,
                           bool quick) {
    umi_confines confines = {.start = (uintptr_t)data,
                             .bytes = header->data_bytes,
                             .first_context_only = header->version == 1};
    um_status status = umi_walk_confined(root, &confines, quick);
    const umi_fingerprint found = umi_fingerprint_of(&confines.tally);
    umi_hash_free(&confines.tally.others);
    UMI_TRY(status);
    if (confines.tally.bytes != header->named_bytes)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "it was saved with pointers to %" PRIu64 " bytes, and the shape names "
                        "%" PRIu64,
                        header->named_bytes, confines.tally.bytes);
    return header->version == 1 ? UM_OK : umi_fingerprint_compare(&header->fingerprint, &found);
}

/* Only an image that the quick walk does not pass costs the memory that a path needs. */
static um_status check_shape(const umi_root *root, const umi_image_header *header,
                             const char *data) {
    umi_errors_mute();
    um_status status = root->shape ? walk_data(root, header, data, true) : UM_OK;
    umi_errors_unmute();
    if (status != UM_OK)
        status = walk_data(root, header, data, false);
    if (status == UM_OK || status == UM_ERROR_MEMORY)
        return status;
    return UMI_FAIL(UM_ERROR_FILE,
                    "does not fit the shape: %s; load it with the structs, shape and context that "
                    "saved it, or build the structure anew and save that",
                    um_error());
}

typedef struct loading {
    const umi_image_source *source;
    const umi_image_header *header;
    umi_root *root;
} loading;

static um_status read_and_check(void *argument, char *data) {
    const loading *job = argument;
    UMI_TRY(umi_image_read_data(job->source, job->header, data));
    job->root->start = data + job->header->root_offset;
    job->root->count = job->header->root_count;
    return check_shape(job->root, job->header, data);
}

/* Sets the root's start and count. */
static um_status receive(um_arena *arena, const umi_image_source *source, umi_root *root) {
    umi_image_header header;
    UMI_TRY(umi_image_read_header(source, &header));
    if (header.root_size != root->size)
        return UMI_FAIL(UM_ERROR_FILE,
                        "has a different root size: %" PRIu64
                        " bytes, not %zu; load it with the struct that saved it",
                        header.root_size, root->size);
    return umi_clone_from_bytes(arena, header.data_bytes, header.alignment, header.root_offset,
                                read_and_check, &(loading){source, &header, root});
}

/* Without O_NONBLOCK, a pipe that has no writer would hang the call before it could be refused. */
static um_status open_source(const char *path, umi_image_source *source) {
    struct stat about;
    source->file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (source->file < 0 || fstat(source->file, &about) != 0)
        return UMI_FAIL(UM_ERROR_FILE, "cannot be opened: %s", strerror(errno));
    if (!S_ISREG(about.st_mode))
        return UMI_FAIL(UM_ERROR_FILE, "is not a regular file; name one, or read a stream into "
                                       "memory and call um_unpack");
    source->bytes = (size_t)about.st_size;
    return UM_OK;
}

/* From the file at `path`, or else from the source's buffer. */
static void *load(um_arena *arena, const char *path, umi_image_source *source, umi_root *root,
                  size_t *count) {
    umi_use use = {0};
    if (root->size == 0)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT, "the root's size is 0; pass sizeof one object");
    if (umi_use_arena(&use, arena, UMI_NEED_HOST) != UM_OK) {
        umi_use_end(&use, UM_OK);
        return NULL;
    }
    um_status status = path ? open_source(path, source) : UM_OK;
    umi_trace_begin("load", umi_arena_name(arena), source->bytes);
    if (status == UM_OK)
        status = receive(arena, source, root);
    umi_trace_end();
    if (source->file >= 0)
        (void)close(source->file);
    umi_use_end(&use, UM_OK);
    const char *joint = status == UM_ERROR_FILE ? "" : "cannot be loaded: ";
    if (status != UM_OK)
        return path ? UMI_FAIL_NULL(status, "\"%.300s\" %s%s", path, joint, um_error())
                    : UMI_FAIL_NULL(status, "the buffer %s%s", joint, um_error());
    if (count)
        *count = root->count;
    return (void *)root->start;
}

void *um_load(um_arena *arena, const char *path, size_t *count, size_t size, um_shape *shape,
              const void *context) {
    if (!path)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT, "the path is NULL; name a file");
    return load(arena, path, &(umi_image_source){.file = -1},
                &(umi_root){.size = size, .shape = shape, .context = context}, count);
}

void *um_unpack(um_arena *arena, const void *image, size_t bytes, size_t *count, size_t size,
                um_shape *shape, const void *context) {
    umi_use use = {0};
    void *root = NULL;
    if (umi_use_bytes(&use, image, bytes, "the image") == UM_OK)
        root = load(arena, NULL, &(umi_image_source){image, -1, bytes},
                    &(umi_root){.size = size, .shape = shape, .context = context}, count);
    umi_use_end(&use, UM_OK);
    return root;
}
