#include "format.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CHUNK = 262144 };

uint64_t word_at(const void *image, size_t offset) {
    uint64_t value;
    memcpy(&value, (const char *)image + offset, sizeof value);
    return value;
}

void set_word_at(void *image, size_t offset, uint64_t value) {
    memcpy((char *)image + offset, &value, sizeof value);
}

static uint64_t checksum(const char *image, size_t begin, size_t end) {
    uint64_t sum = 0;
    for (size_t at = begin; at < end; at += CHUNK)
        sum += XXH3_64bits_withSeed(image + at, end - at < CHUNK ? end - at : CHUNK, at);
    return sum;
}

void repair_checksums(void *image, size_t bytes) {
    size_t data_bytes = word_at(image, DATA_BYTES_AT);
    size_t table = data_bytes < bytes - HEADER_BYTES ? HEADER_BYTES + data_bytes : bytes;
    set_word_at(image, BODY_CHECKSUM_AT,
                checksum(image, HEADER_BYTES, table) + checksum(image, table, bytes));
    set_word_at(image, HEADER_CHECKSUM_AT, checksum(image, 0, HEADER_CHECKSUM_AT));
}
