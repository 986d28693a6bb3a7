/* Reads and checksums the parts of an image.
 *
 * A part is cut into chunks, and its checksum is the sum of their hashes. So threads can take the
 * chunks in any order, and each is hashed while the cache still has it from being read. */
#include "base/bulk.h"
#include "base/parallel.h"
#include "image/image.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>
#include <xxhash.h>

/* Where xxHash has this header, it makes each call pick the CPU's widest vectors. With those that
 * every x86 has, hashing takes half as long as reading. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

enum {
    CHUNK = 256 << 10, /* fixed by the format */
    ENDED_EARLY = -1   /* in place of an errno */
};

_Static_assert(UMI_HUGE_PAGE % CHUNK == 0, "a thread's share must be whole chunks");

typedef struct part {
    const umi_image_source *source; /* NULL if the bytes are in place already */
    size_t offset;
    char *bytes;
    _Atomic uint64_t checksum;
    atomic_int error;
} part;

static int read_chunk(const umi_image_source *source, size_t offset, char *to, size_t bytes) {
    if (source->buffer) {
        memcpy(to, source->buffer + offset, bytes);
        return 0;
    }
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(source->file, to + done, bytes - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? errno : ENDED_EARLY;
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

/* The seed ties a chunk to its place, so that two which were swapped give another sum. */
static void take_chunks(void *job, size_t begin, size_t end) {
    part *self = job;
    for (size_t at = begin; at < end && !self->error; at += CHUNK) {
        size_t bytes = umi_min(CHUNK, end - at), offset = self->offset + at;
        int error = self->source ? read_chunk(self->source, offset, self->bytes + at, bytes) : 0;
        if (error)
            self->error = error;
        else
            self->checksum += XXH3_64bits_withSeed(self->bytes + at, bytes, offset);
    }
}

uint64_t umi_image_checksum(const void *start, size_t bytes, size_t offset) {
    part self = {.offset = offset, .bytes = (char *)start};
    umi_parallel(umi_threads_for(bytes), bytes, UMI_HUGE_PAGE, take_chunks, &self);
    return self.checksum;
}

um_status umi_image_read(const umi_image_source *source, size_t offset, size_t bytes, void *to,
                         uint64_t *checksum) {
    part self = {.source = source, .offset = offset, .bytes = to};
    umi_parallel(umi_threads_for(bytes), bytes, UMI_HUGE_PAGE, take_chunks, &self);
    if (self.error == ENDED_EARLY)
        return UMI_FAIL(UM_ERROR_FILE, "was truncated while it was read; load it again");
    if (self.error)
        return UMI_FAIL(UM_ERROR_FILE, "cannot be read: %s", strerror(self.error));
    *checksum += self.checksum;
    return UM_OK;
}
