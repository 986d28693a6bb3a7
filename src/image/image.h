/* Version 1 of the image format, which docs/images.md specifies: a header, the data of a one-way
 * clone, and a table that says where the data has pointers. Every later release must read it.
 *
 * A message about an image says only what is wrong, as in "is truncated", and load.c puts the
 * file's name before it. */
#ifndef UMNEST_SRC_IMAGE_H
#define UMNEST_SRC_IMAGE_H

#include "clone/graph.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == sizeof(uint64_t),
               "an image holds numbers and pointers as this machine does");

enum { UMI_IMAGE_VERSION = 1, UMI_IMAGE_MOST_ALIGNMENT = 65536 };

typedef struct umi_image_header {
    char signature[8];
    uint32_t version;
    uint32_t alignment; /* of the data */
    uint64_t root_size, root_count, root_offset;
    uint64_t data_bytes, table_bytes;
    uint64_t margin;      /* how far outside the data a one-based pointer, or the like, may lie */
    uint64_t named_bytes; /* the sum of the sizes of all targets but the root */
    uint64_t body_checksum;
    uint64_t unused[5];
    uint64_t header_checksum;
} umi_image_header;

_Static_assert(sizeof(umi_image_header) == 128, "the format fixes the header's size");

#define UMI_FAIL_DAMAGED(what)                                                                     \
    UMI_FAIL(UM_ERROR_FILE, "is damaged: " what "; get a good copy, or save it again")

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

/* header.c */

/* Adds the signature, the version and the header's own checksum. */
void umi_image_header_seal(umi_image_header *header);
/* On success the header's sizes agree with each other and with the source's. */
um_status umi_image_header_read(const umi_image_source *source, umi_image_header *header);

/* body.c: `offset` counts from the start of the image. The body has two parts, the data and the
 * table, and its checksum is the sum of theirs. */

uint64_t umi_image_checksum(const void *start, size_t bytes, size_t offset);
/* Copies a part that lies within the source, and adds its checksum to *checksum. */
um_status umi_image_read(const umi_image_source *source, size_t offset, size_t bytes, void *to,
                         uint64_t *checksum);

/* pointers.c */

/* A bit for each byte of the data, set where a pointer that is not NULL starts. */
typedef struct umi_pointer_map {
    uint64_t *words;
    size_t count;
} umi_pointer_map;

/* The caller frees map->words, even after a failure. */
um_status umi_pointer_map_create(const umi_graph *graph, umi_pointer_map *map);
/* Returns the table's size. A NULL table is only measured. */
size_t umi_pointer_table_write(const umi_pointer_map *map, unsigned char *table);
/* Tests each offset that the table lists, and makes it an address. */
um_status umi_pointer_table_apply(const umi_image_header *header, const unsigned char *table,
                                  char *data);

/* replace.c: gives a file these contents, whole or not at all. Its messages are complete. */
um_status umi_replace_file(const char *path, const void *contents, size_t bytes);

#endif
