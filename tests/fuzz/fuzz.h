/* What the libFuzzer harnesses share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "../tools/open_bytes.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A refusal, and only a refusal, has a message: it names a line and is not cut short. */
static inline void check_and_close(line_reader *reader, bool accepted) {
    assert(accepted ? !reader->error[0] : strncmp(reader->error, "line ", 5) == 0);
    assert(strlen(reader->error) < sizeof reader->error - 1);
    lines_close(reader);
}

#endif
