/* Reads a text file, plain or packed, line by line, and words what is wrong with it. */
#ifndef TOOLS_TEXT_LINES_H
#define TOOLS_TEXT_LINES_H

#include "unpack.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Up to this, a double holds every integer. */
#define LINES_EXACT_INTEGERS (INT64_C(1) << 53)

/* Set `file`, and `notes` if wanted; zero the rest. */
typedef struct line_reader {
    unpacker *file;
    const unsigned char *unread; /* what is left of the file's latest bytes */
    size_t unread_bytes;
    FILE *notes;   /* for progress, and for what was read in a way that may surprise */
    size_t number; /* of the latest line, counted from 1 */
    char *text;
    const char *whole_line; /* the latest line, with its leading blanks */
    size_t capacity;
    uint64_t bytes, reported_bytes;
    bool after_return;
    char error[640]; /* "" until something fails */
} line_reader;

/* The next line that is not blank, without leading blanks or its end; the caller may write in it.
 * NULL at the end of the file, or on failure, which a line of over `limit` bytes is. */
char *lines_next(line_reader *reader, size_t limit);

/* Records the first failure, with the line's number. Returns false. */
bool lines_fail(line_reader *reader, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool lines_fail_memory(line_reader *reader);

/* Remarks on a line of a file that is still accepted. */
void lines_note(const line_reader *reader, size_t line, const char *remark);

/* Doubles an array's capacity. On failure it returns NULL and leaves the array as it was. */
void *lines_grow(line_reader *reader, void *array, size_t *capacity, size_t element_size);

/* Frees the line and closes the file. `error` stays readable. */
void lines_close(line_reader *reader);

#endif
