/* The CUnit suites of the samples' readers. */
#ifndef TESTS_PROGRAMS_READERS_H
#define TESTS_PROGRAMS_READERS_H

#include "open_bytes.h"

#include <CUnit/Basic.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A file's text, and what reading it gives: a rendering of its data, or how the error begins. */
typedef struct reading {
    const char *text, *expected;
} reading;

/* Reads the file and, if it is accepted, prints its data. */
typedef void renderer(line_reader *reader, FILE *rendering);

void expect_readings(renderer *render, const reading *cases, size_t count);

extern CU_TestInfo line_tests[], market_tests[], table_tests[];

#endif
