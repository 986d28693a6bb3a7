/* The image format, which docs/format.md specifies: a header, the data of a one-way
 * clone, and a table that says where the data has pointers. Every version must stay readable.
 *
 * A message about an image says only what is wrong, as in "is truncated", and load.c puts the
 * file's name before it. */
#ifndef UMNEST_SRC_IMAGE_H
#define UMNEST_SRC_IMAGE_H

#include "clone/clone.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == sizeof(uint64_t),
               "an image holds numbers and pointers as this machine does");

enum { UMI_IMAGE_VERSION = 2, UMI_IMAGE_MOST_ALIGNMENT = 65536 };

enum { UMI_TRAITS = 3 }; /* a pointer's element type, its name, and its member path */

typedef struct umi_trait {
    uint32_t shown; /* a hash of which pointers' macros show it */
    uint32_t value;
} umi_trait;

typedef struct umi_fingerprint {
    uint64_t places; /* of the pointers, with the size of each one's target */
    umi_trait traits[UMI_TRAITS];
} umi_fingerprint;

typedef struct umi_image_header {
    char signature[8];
    uint32_t version;
    uint32_t alignment; /* of the data */
    uint64_t root_size, root_count, root_offset;
    uint64_t data_bytes, table_bytes;
    uint64_t margin;      /* how far outside the data a one-based pointer, or the like, may lie */
    uint64_t named_bytes; /* the sum of the sizes of all targets but the root */
    uint64_t body_checksum;
    umi_fingerprint fingerprint; /* zeros in version 1 */
    uint64_t unused;
    uint64_t header_checksum;
} umi_image_header;

_Static_assert(sizeof(umi_image_header) == 128, "the format fixes the header's size");

/* The root's type is not known, but one that has pointers needs no less than this. */
static inline size_t umi_root_alignment(size_t root_size) {
    return umi_lowest_bit(root_size | sizeof(void *));
}

/* Where an image is read from. */
typedef struct umi_image_source {
    const char *buffer; /* NULL for a file */
    int file;
    size_t bytes;
} umi_image_source;

/* format.c: on success the header's sizes agree with each other and with the source's. */
um_status umi_image_read_header(const umi_image_source *source, umi_image_header *header);
/* Reads the data, tests its checksum and its offsets, and makes those addresses. */
um_status umi_image_read_data(const umi_image_source *source, const umi_image_header *header,
                              char *data);
/* Makes an image in a buffer from malloc. The header describes the root and the data already. */
um_status umi_image_write(const umi_layout *layout, umi_image_header *header, void **image,
                          size_t *bytes);

/* fingerprint.c */
umi_fingerprint umi_fingerprint_of(const umi_tally *tally);
um_status umi_fingerprint_compare(const umi_fingerprint *saved, const umi_fingerprint *found);

/* replace.c: gives a file these contents, whole or not at all. Its messages are complete. */
um_status umi_replace_file(const char *path, const void *contents, size_t bytes);

#endif
