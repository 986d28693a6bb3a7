/* um_load and um_unpack. The data is read straight into a new one-way clone, and is then tested
 * where it lies: its checksum, its offsets, and last its shape. A failure gives the memory back. */
#include "image.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <umnest/image.h>
#include <unistd.h>

typedef struct loading {
    umi_image_source source;
    umi_root root; /* it gets its start and count from the image */
    umi_image_header header;
} loading;

static um_status walk_data(const loading *job, const char *data, bool quick) {
    const umi_image_header *header = &job->header;
    umi_confines confines = {.start = (uintptr_t)data,
                             .bytes = header->data_bytes,
                             .first_context_only = header->version == 1};
    um_status status = umi_walk_confined(&job->root, &confines, quick);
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

static um_status read_and_check(void *argument, char *data) {
    loading *job = argument;
    UMI_TRY(umi_image_read_data(&job->source, &job->header, data));
    job->root.start = data + job->header.root_offset;
    job->root.count = job->header.root_count;
    /* Only an image that the quick walk does not pass costs the memory that a path needs. */
    um_status status = job->root.shape ? UMI_QUIETLY(walk_data(job, data, true)) : UM_OK;
    if (status != UM_OK)
        status = walk_data(job, data, false);
    if (status == UM_OK || status == UM_ERROR_MEMORY)
        return status;
    return UMI_FAIL(UM_ERROR_FILE,
                    "does not fit the shape: %s; load it with the structs, shape and context that "
                    "saved it, or build the structure anew and save that",
                    um_error());
}

static um_status receive(um_arena *arena, loading *job) {
    const umi_image_header *header = &job->header;
    UMI_TRY(umi_image_read_header(&job->source, &job->header));
    if (header->root_size != job->root.size)
        return UMI_FAIL(UM_ERROR_FILE,
                        "has a different root size: %" PRIu64
                        " bytes, not %zu; load it with the struct that saved it",
                        header->root_size, job->root.size);
    return umi_clone_from_bytes(arena, header->data_bytes, header->alignment, header->root_offset,
                                read_and_check, job);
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
static um_status load(um_arena *arena, const char *path, loading *job, size_t *count) {
    umi_image_source *source = &job->source;
    UMI_HOST_USE(use);
    if (job->root.size == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the root's size is 0; pass sizeof one object");
    UMI_TRY(umi_use_bytes(&use, source->buffer, source->bytes, "the image"));
    UMI_TRY(umi_use_arena(&use, arena, UMI_NEED_HOST));
    um_status status = path ? open_source(path, source) : UM_OK;
    UMI_TRACE_AS("load", umi_arena_name(arena), source->bytes);
    if (status == UM_OK)
        status = receive(arena, job);
    if (path && source->file >= 0)
        (void)close(source->file);
    const char *joint = status == UM_ERROR_FILE ? "" : "cannot be loaded: ";
    if (status != UM_OK)
        return path ? UMI_FAIL(status, "\"%.300s\" %s%s", path, joint, um_error())
                    : UMI_FAIL(status, "the buffer %s%s", joint, um_error());
    if (count)
        *count = job->root.count;
    return UM_OK;
}

void *um_load(um_arena *arena, const char *path, size_t *count, size_t size, um_shape *shape,
              const void *context) {
    if (!path)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT, "the path is NULL; name a file");
    loading job = {.root = {NULL, 0, size, shape, context}};
    return load(arena, path, &job, count) == UM_OK ? (void *)job.root.start : NULL;
}

void *um_unpack(um_arena *arena, const void *image, size_t bytes, size_t *count, size_t size,
                um_shape *shape, const void *context) {
    loading job = {.source = {image, -1, bytes}, .root = {NULL, 0, size, shape, context}};
    return load(arena, NULL, &job, count) == UM_OK ? (void *)job.root.start : NULL;
}
