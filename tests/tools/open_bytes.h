/* Gives a reader a file made of bytes in memory, for the tests and the fuzzers. */
#ifndef TESTS_PROGRAMS_OPEN_BYTES_H
#define TESTS_PROGRAMS_OPEN_BYTES_H

#include "../../tools/text/lines.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static inline line_reader open_bytes(const void *data, size_t size) {
    int file = memfd_create("input", 0);
    if (file < 0 || pwrite(file, data, size, 0) != (ssize_t)size)
        err(EXIT_FAILURE, "cannot make an input file");
    return (line_reader){.file = unpack_open(file, NULL, "mtx|csv")};
}

#endif
