/* The format as docs/format.md gives it, without the library's code. */
#ifndef UMNEST_TESTS_IMAGE_FORMAT_H
#define UMNEST_TESTS_IMAGE_FORMAT_H

#include <stddef.h>
#include <stdint.h>

enum {
    VERSION_AT = 8,
    ALIGNMENT_AT = 12,
    ROOT_SIZE_AT = 16,
    ROOT_COUNT_AT = 24,
    ROOT_OFFSET_AT = 32,
    DATA_BYTES_AT = 40,
    TABLE_BYTES_AT = 48,
    MARGIN_AT = 56,
    NAMED_BYTES_AT = 64,
    BODY_CHECKSUM_AT = 72,
    FINGERPRINT_AT = 80,
    UNUSED_AT = 112,
    HEADER_CHECKSUM_AT = 120,
    HEADER_BYTES = 128
};

uint64_t word_at(const void *image, size_t offset);
void set_word_at(void *image, size_t offset, uint64_t value);

/* Makes both checksums right for whatever the bytes now are. There are at least HEADER_BYTES. */
void repair_checksums(void *image, size_t bytes);

#endif
