#include "lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { PROGRESS_BYTES = 32 << 20, DOS_END_OF_FILE = 0x1a };
static const char byte_order_mark[] = "\xef\xbb\xbf";

/* Quoted input must not steer the terminal, and a look-alike character should stand out. */
static void mask_unprintable(char *message, size_t size) {
    bool masked = false;
    size_t length = strlen(message);
    for (size_t i = 0; i < length; i++)
        if (message[i] < ' ' || message[i] > '~') {
            message[i] = '?';
            masked = true;
        }
    if (masked)
        snprintf(message + length, size - length, " (? marks what is not plain ASCII)");
}

bool lines_fail(line_reader *reader, const char *format, ...) {
    if (reader->error[0])
        return false;
    int used = snprintf(reader->error, sizeof reader->error,
                        "line %zu: ", reader->number ? reader->number : 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->error + used, sizeof reader->error - (size_t)used, format, arguments);
    va_end(arguments);
    mask_unprintable(reader->error, sizeof reader->error);
    return false;
}

bool lines_fail_memory(line_reader *reader) {
    return lines_fail(reader, "out of memory; free some, or use a smaller file");
}

void lines_note(const line_reader *reader, size_t line, const char *remark) {
    if (reader->notes)
        fprintf(reader->notes, "note: line %zu: %s\n", line, remark);
}

void *lines_grow(line_reader *reader, void *array, size_t *capacity, size_t element_size) {
    size_t doubled = *capacity ? 2 * *capacity : 64;
    void *grown = reallocarray(array, doubled, element_size);
    if (grown)
        *capacity = doubled;
    else
        lines_fail_memory(reader);
    return grown;
}

static void report_progress(line_reader *reader) {
    /* The steps widen, so that a huge file fills no more than a screen. */
    uint64_t step = PROGRESS_BYTES + reader->reported_bytes / 8;
    if (!reader->notes || reader->bytes - reader->reported_bytes < step)
        return;
    reader->reported_bytes = reader->bytes;
    fprintf(reader->notes, "read %" PRIu64 " MiB, at line %zu\n", reader->bytes >> 20,
            reader->number);
}

static bool store(line_reader *reader, size_t position, char c) {
    if (position == reader->capacity) {
        char *grown = lines_grow(reader, reader->text, &reader->capacity, 1);
        if (!grown)
            return false;
        reader->text = grown;
    }
    reader->text[position] = c;
    return true;
}

/* EOF for a failure too. */
static int next_byte(line_reader *reader) {
    if (reader->unread_bytes == 0)
        reader->unread_bytes = unpack_next(reader->file, &reader->unread);
    if (reader->unread_bytes == 0)
        return EOF;
    reader->unread_bytes--;
    return *reader->unread++;
}

static bool ended_well(line_reader *reader) {
    const char *error = unpack_error(reader->file);
    return !*error || lines_fail(reader, "%s", error);
}

static bool read_line(line_reader *reader, size_t limit) {
    size_t length = 0;
    int c = next_byte(reader);
    if (c == '\n' && reader->after_return)
        c = next_byte(reader);
    if (c == EOF && ended_well(reader))
        return false;
    reader->number++;
    for (; c != '\n' && c != '\r' && c != EOF; c = next_byte(reader)) {
        if (c == '\0')
            return lines_fail(reader, "a zero byte, so this is not plain text; save it as UTF-8 if "
                                      "it is UTF-16, or unpack it");
        if (length == limit)
            return lines_fail(reader, "longer than the limit of %zu bytes; shorten it", limit);
        if (!store(reader, length++, (char)c))
            return false;
    }
    if (c == EOF && !ended_well(reader))
        return false;
    if (c == EOF && length && reader->text[length - 1] == DOS_END_OF_FILE)
        length--;
    reader->after_return = c == '\r';
    reader->bytes += length + 1;
    report_progress(reader);
    return store(reader, length, '\0');
}

char *lines_next(line_reader *reader, size_t limit) {
    while (!reader->error[0] && read_line(reader, limit)) {
        char *line = reader->text;
        if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
            line += strlen(byte_order_mark);
        reader->whole_line = line;
        line += strspn(line, " \t");
        if (*line)
            return line;
    }
    return NULL;
}

void lines_close(line_reader *reader) {
    free(reader->text);
    reader->text = NULL;
    unpack_close(reader->file);
}
