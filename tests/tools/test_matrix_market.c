#include "../../tools/rowstats/matrix_market.h"
#include "readers.h"

#include <stdlib.h>

#define COORDINATE "%%MatrixMarket matrix coordinate "
#define ARRAY "%%MatrixMarket matrix array "
#define REAL COORDINATE "real general\n"
#define ONE_REAL REAL "1 1 1\n1 1 "
#define ONE_INTEGER COORDINATE "integer general\n1 1 1\n1 1 "

/* The sizes, then row:value for each entry. */
static void render(line_reader *reader, FILE *rendering) {
    market_matrix matrix;
    bool accepted = market_read(reader, &matrix);
    CU_ASSERT_EQUAL(accepted, !reader->error[0]);
    if (accepted)
        fprintf(rendering, "%zux%zu", matrix.rows, matrix.columns);
    for (size_t i = 0; i < matrix.count; i++)
        fprintf(rendering, " %u:%.17g", matrix.entries[i].row + 1, matrix.entries[i].value);
    free(matrix.entries);
}

static void every_layout_is_expanded(void) {
    static const reading cases[] = {
        {REAL "2 3 2\n2 3 1.5\n1 1 -2\n", "2x3 2:1.5 1:-2"},
        {REAL "0 0 0\n", "0x0"},
        {REAL "1 2 3\n1 1 0\n1 2 4\n1 2 5\n", "1x2 1:0 1:4 1:5"},
        {COORDINATE "pattern symmetric\n3 3 2\n3 1\n2 2\n", "3x3 3:1 1:1 2:1"},
        {COORDINATE "integer symmetric\n3 3 1\n1 3 7\n", "3x3 1:7 3:7"},
        {COORDINATE "real skew-symmetric\n3 3 3\n2 1 4\n3 1 0\n3 3 0\n",
         "3x3 2:4 1:-4 3:0 1:0 3:0"},
        {COORDINATE "real hermitian\n2 2 1\n2 1 5\n", "2x2 2:5 1:5"},
        {COORDINATE "unsigned-integer general\n2 2 1\n2 1 5\n", "2x2 2:5"},
        {COORDINATE "pattern general\n2 2 2\n2 1 7.5\n1 1\n", "2x2 2:1 1:1"},
        {COORDINATE "pattern skew-symmetric\n2 2 1\n2 1\n", "2x2 2:1 1:-1"},
        {COORDINATE "real general sorted\n1 1 1\n1 1 2\n", "1x1 1:2"},
        {ARRAY "integer Hermitian\n2 2\n1\n2\n3\n", "2x2 1:1 2:2 1:2 2:3"},
        {ARRAY "real general\n2 3\n1\n2\n0\n4\n5\n6\n", "2x3 1:1 2:2 1:0 2:4 1:5 2:6"},
        {ARRAY "real general\n2 0\n", "2x0"},
        {ARRAY "integer symmetric\n2 2\n1\n2\n3\n", "2x2 1:1 2:2 1:2 2:3"},
        {ARRAY "real skew-symmetric\n3 3\n1\n2\n3\n", "3x3 2:1 1:-1 3:2 1:-2 3:3 2:-3"},
        {ARRAY "real skew-symmetric\n1 1\n", "1x1"},
        {"\n%matrixmarket MATRIX Coordinate Double GENERAL\n%\n\n 1\t1 1 \n% a\n1 1 2 % b\n%\n",
         "1x1 1:2"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void a_mirror_image_swaps_row_and_column(void) {
    static const char text[] = COORDINATE "real symmetric\n3 3 1\n3 2 5\n";
    line_reader reader = open_bytes(text, sizeof text - 1);
    market_matrix matrix;
    CU_ASSERT(market_read(&reader, &matrix) && matrix.count == 2 && matrix.entries[0].column == 1 &&
              matrix.entries[1].column == 2);
    free(matrix.entries);
    lines_close(&reader);
}

static void values_are_exact_or_refused(void) {
    static const reading cases[] = {
        {REAL "2.0 2e0 1.\n2.0000000e+00 10D-1 3\n", "2x2 2:3"},
        {REAL "2e+06 1 1\n1.234567e+06 1 3\n", "2000000x1 1234567:3"},
        {REAL "2e+06 1 1\n1.23457e+06 1 3\n", "line 3: the row 1.23457e+06 may be rounded"},
        {REAL "2 2 1\n1.5 1 3\n", "line 3: the row is '1.5'"},
        {REAL "2 2 1\n1 -1.0 3\n", "line 3: the column is '-1.0'"},
        {REAL "2 2 1\n1e30 1 3\n", "line 3: row 1e30 is outside"},
        {ONE_REAL "0.1", "1x1 1:0.10000000000000001"},
        {ONE_REAL "+1.5D+02", "1x1 1:150"},
        {ONE_REAL "5d-1", "1x1 1:0.5"},
        {ONE_REAL "-Inf", "1x1 1:-inf"},
        {ONE_REAL "NaN", "1x1 1:nan"},
        {ONE_REAL "1e-999", "1x1 1:0"},
        {ONE_REAL "1D999", "line 3: 1D999 is too large"},
        {ONE_REAL "1D", "line 3: '1D' is not a number"},
        {ONE_REAL "1,5", "line 3: '1,5' is not a number"},
        {ONE_INTEGER "-9007199254740992", "1x1 1:-9007199254740992"},
        {ONE_INTEGER "9007199254740993", "line 3: 9007199254740993 is past 2^53"},
        {ONE_INTEGER "-99999999999999999999", "line 3: -99999999999999999999 is past 2^53"},
        {ONE_INTEGER "7.0", "1x1 1:7"},
        {ONE_INTEGER "-1.5e+03", "1x1 1:-1500"},
        {ONE_INTEGER "9007199254740993.0", "line 3: 9007199254740993.0 is past 2^53"},
        {ARRAY "unsigned-integer general\n1 1\n-1", "line 3: -1 is negative"},
        {ONE_INTEGER "1.5", "line 3: '1.5' is not an integer"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void bad_headers_are_refused(void) {
    static const reading cases[] = {
        {"", "line 1: the file is empty"},
        {"1 1 1\n", "line 1: not a Matrix Market file"},
        {COORDINATE "real\n", "line 1: expected five words"},
        {REAL "2\xc2\xa0"
              "2 0\n",
         "line 2: a no-break space"},
        {COORDINATE "complex general\n", "line 1: complex"},
        {COORDINATE "complex hermitian\n", "line 1: complex"},
        {COORDINATE "real banded\n", "line 1: 'banded' is not supported"},
        {COORDINATE "unsigned-integer skew-symmetric\n",
         "line 1: a skew-symmetric matrix has negative"},
        {ARRAY "pattern general\n", "line 1: a pattern has no values"},
        {REAL "% nothing\n", "line 2: the file ends before its sizes"},
        {REAL "2 2\n", "line 2: expected 'rows columns entries'"},
        {REAL "-1 2 0\n", "line 2: the number of rows is '-1'"},
        {COORDINATE "real symmetric\n2 3 0\n", "line 2: 2 x 3 is not square"},
        {REAL "100000001 1 0\n", "line 2: more rows than the limit"},
        {REAL "1 18446744073709551617 0\n", "line 2: more columns than the limit"},
        {REAL "1 1 4000000001\n", "line 2: more entries than the limit"},
        {ARRAY "real general\n100000000 4000000000\n", "line 2: more entries than the limit"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void bad_entries_are_refused(void) {
    static const reading cases[] = {
        {REAL "100000000 9 4000000000\n1 1 1\n", "line 3: the file ends after 1 of 4000000000"},
        {ARRAY "real symmetric\n2 2\n1\n2\n", "line 4: the file ends after 2 of 3"},
        {ONE_REAL "1\n\n1 1 2\n", "line 5: more entries than the header's 1"},
        {ONE_REAL "\n", "line 3: expected 'row column value'"},
        {ONE_REAL "1 2\n", "line 3: expected 'row column value'"},
        {REAL "2 3 1\n0 1 1\n", "line 3: row 0 is outside 1 to 2"},
        {REAL "2 3 1\n3 1 1\n", "line 3: row 3 is outside 1 to 2"},
        {REAL "2 3 1\n1 4 1\n", "line 3: column 4 is outside 1 to 3"},
        {REAL "2 3 1\n-18446744073709551615 1 1\n", "line 3: the row is '-1844"},
        {COORDINATE "real symmetric\n2 2 2\n2 1 5\n1 2 5\n", "line 4: entries on both sides"},
        {COORDINATE "real skew-symmetric\n2 2 1\n2 2 5\n", "line 3: a skew-symmetric matrix"},
    };
    expect_readings(render, cases, COUNT(cases));
}

CU_TestInfo market_tests[] = {
    {"layouts", every_layout_is_expanded},    {"columns", a_mirror_image_swaps_row_and_column},
    {"values", values_are_exact_or_refused},  {"bad headers", bad_headers_are_refused},
    {"bad entries", bad_entries_are_refused}, CU_TEST_INFO_NULL};
