#include "readers.h"

#include <string.h>
#include <zlib.h>

enum { LIMIT = 8 };

static void render(line_reader *reader, FILE *rendering) {
    for (const char *line; (line = lines_next(reader, LIMIT));)
        fprintf(rendering, "%zu[%s]", reader->number, line);
}

static void lines_are_found_however_they_were_saved(void) {
    static const reading cases[] = {
        {"", ""},
        {"a\nb", "1[a]2[b]"},
        {"a\r\n\r\nb\r\n", "1[a]3[b]"},
        {"a\r\rb\r", "1[a]3[b]"},
        {"\n \t\n  a\n\n", "3[a]"},
        {"\xef\xbb\xbfx\n", "1[x]"},
        {"a\r\n\x1a", "1[a]"},
        {"12345678\r\n", "1[12345678]"},
        {"a\n123456789\n", "line 2: longer than the limit of 8"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void a_zero_byte_is_refused(void) {
    static const char utf16[] = "\xff\xfex\0\n";
    line_reader reader = open_bytes(utf16, sizeof utf16);
    CU_ASSERT_PTR_NULL(lines_next(&reader, LIMIT));
    CU_ASSERT_PTR_NOT_NULL(strstr(reader.error, "UTF-16"));
    lines_close(&reader);
}

static size_t gzip(const char *text, unsigned char *packed, size_t room) {
    enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = (Bytef *)text,
                       .avail_in = (uInt)strlen(text),
                       .next_out = packed,
                       .avail_out = (uInt)room};
    CU_ASSERT_FATAL(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                                 Z_DEFAULT_STRATEGY) == Z_OK);
    CU_ASSERT(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

static void expect_lines(const unsigned char *packed, size_t bytes, size_t lines,
                         const char *error) {
    line_reader reader = open_bytes(packed, bytes);
    size_t found = 0;
    while (lines_next(&reader, LIMIT))
        found++;
    CU_ASSERT(error ? strstr(reader.error, error) != NULL : !reader.error[0] && found == lines);
    lines_close(&reader);
}

static void gzip_is_read_whole_or_refused(void) {
    enum { MAGIC = 2, TRAILER = 8 };
    unsigned char packed[128];
    size_t first = gzip("a\nb\n", packed, sizeof packed);
    size_t both = first + gzip("c", packed + first, sizeof packed - first);
    expect_lines(packed, first, 2, NULL);
    expect_lines(packed, both, 3, NULL);
    for (size_t cut = MAGIC; cut < both; cut++)
        if (cut < first || cut >= first + MAGIC)
            expect_lines(packed, cut, 0, "cut short");
    for (size_t at = both - TRAILER; at < both; at++) {
        packed[at] ^= 1;
        expect_lines(packed, both, 0, "damaged");
        packed[at] ^= 1;
    }
}

static void the_first_error_stays_and_is_printable(void) {
    line_reader reader = {.number = 7};
    CU_ASSERT_FALSE(lines_fail(&reader, "'%s'", "\x1b[2J\xc2\xa0"));
    lines_fail(&reader, "a later one");
    CU_ASSERT_STRING_EQUAL(reader.error, "line 7: '?[2J\?\?' (? marks what is not plain ASCII)");
}

CU_TestInfo line_tests[] = {{"line ends", lines_are_found_however_they_were_saved},
                            {"zero byte", a_zero_byte_is_refused},
                            {"gzip", gzip_is_read_whole_or_refused},
                            {"messages", the_first_error_stays_and_is_printable},
                            CU_TEST_INFO_NULL};
