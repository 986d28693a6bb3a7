/* Tells from an image's first bytes and its size whether the rest is worth reading. The header has
 * a checksum of its own, so that a damaged size is not taken for a truncated file. */
#include "image/image.h"

#include <inttypes.h>

/* As in PNG, the bytes around the name are those that a transfer as text would change. */
static const char signature[8] = {'\x89', 'U', 'M', 'N', '\r', '\n', '\x1a', '\n'};
enum { NAME_END = 4 };

static uint64_t checksum_of(const umi_image_header *header) {
    return umi_image_checksum(header, offsetof(umi_image_header, header_checksum), 0);
}

void umi_image_header_seal(umi_image_header *header) {
    memcpy(header->signature, signature, sizeof signature);
    header->version = UMI_IMAGE_VERSION;
    header->header_checksum = checksum_of(header);
}

static um_status check_signature(const umi_image_header *header, size_t bytes) {
    if (bytes == 0)
        return UMI_FAIL(UM_ERROR_FILE, "is empty; give what um_save or um_pack made");
    if (memcmp(header->signature, signature, umi_min(bytes, NAME_END)) != 0)
        return UMI_FAIL(UM_ERROR_FILE, "is not an umnest image; give what um_save or um_pack made, "
                                       "and expand it first if it was compressed or encoded");
    if (memcmp(header->signature, signature, umi_min(bytes, sizeof signature)) != 0)
        return UMI_FAIL_DAMAGED("its signature has changed, as when line ends are converted");
    return UM_OK;
}

static bool is_consistent(const umi_image_header *h) {
    static const uint64_t zeros[sizeof h->unused / sizeof *h->unused];
    if (h->version != UMI_IMAGE_VERSION || memcmp(h->unused, zeros, sizeof zeros) != 0 ||
        __builtin_popcount(h->alignment) != 1 || h->alignment < sizeof(void *) ||
        h->alignment > UMI_IMAGE_MOST_ALIGNMENT || h->data_bytes > UMI_MAX_BYTES ||
        h->table_bytes > h->data_bytes || h->margin > UMI_MAX_BYTES || h->root_size == 0)
        return false;
    if (h->root_count == 0)
        return h->data_bytes == 0 && h->root_offset == 0;
    return h->root_offset <= h->data_bytes &&
           h->root_count <= (h->data_bytes - h->root_offset) / h->root_size &&
           h->root_offset % umi_root_alignment(h->root_size) == 0;
}

static um_status check_size(size_t bytes, size_t wanted) {
    if (bytes < wanted)
        return UMI_FAIL(UM_ERROR_FILE,
                        "is truncated: it has %zu of its %zu bytes; get the whole of it", bytes,
                        wanted);
    if (bytes > wanted)
        return UMI_FAIL(UM_ERROR_FILE,
                        "is too long: it has %zu bytes, but its image ends after %zu; give the "
                        "image alone",
                        bytes, wanted);
    return UM_OK;
}

um_status umi_image_header_read(const umi_image_source *source, umi_image_header *header) {
    uint64_t unused = 0;
    *header = (umi_image_header){0};
    UMI_TRY(umi_image_read(source, 0, umi_min(source->bytes, sizeof *header), header, &unused));
    UMI_TRY(check_signature(header, source->bytes));
    /* Nothing after the version need be laid out alike in a later one. */
    if (header->version > UMI_IMAGE_VERSION)
        return UMI_FAIL(UM_ERROR_FILE,
                        "has format version %" PRIu32
                        ", which is newer than the %d that umnest %s reads; update the library",
                        header->version, UMI_IMAGE_VERSION, um_version());
    if (source->bytes < sizeof *header)
        return UMI_FAIL(UM_ERROR_FILE,
                        "is truncated: its %zu bytes end within the header; get the whole of it",
                        source->bytes);
    if (header->header_checksum != checksum_of(header))
        return UMI_FAIL_DAMAGED("its header does not match its checksum");
    if (!is_consistent(header))
        return UMI_FAIL_DAMAGED("its header contradicts itself");
    return check_size(source->bytes, sizeof *header + header->data_bytes + header->table_bytes);
}
