#include "../../tools/column_runs/runs.h"
#include "readers.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_VALUES = 6 };

static void render(line_reader *reader, FILE *rendering) {
    integer_table table;
    bool accepted = table_read(reader, MAX_VALUES, &table);
    CU_ASSERT_EQUAL(accepted, !reader->error[0]);
    if (accepted)
        fprintf(rendering, "%zux%zu", table.rows, table.columns);
    for (size_t i = 0; i < table.rows * table.columns; i++)
        fprintf(rendering, " %" PRId64, table.values[i]);
    free(table.values);
}

static void every_separator_is_read(void) {
    static const reading cases[] = {
        {"1 2\t3\n 4  -5\t\t+6 \n", "2x3 1 2 3 4 -5 6"},
        {"1,2\n3 ; 4\n5, 010\n", "3x2 1 2 3 4 5 10"},
        {"\"1\",\"-2\",\n,,\n3,4,\n", "2x2 1 -2 3 4"},
        {"3.0,-7.000000000000000000e+00,\"1.2E+03\"\n0.000,1000.000,5.\n",
         "2x3 3 -7 1200 0 1000 5"},
        {"-9223372036854775808\n9223372036854775807",
         "2x1 -9223372036854775808 9223372036854775807"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void tabs_that_align_are_told_from_empty_cells(void) {
    static const reading cases[] = {
        {"\t1\t\t2\t\n\t\t\n\t3\t\t4\t\n", "2x2 1 2 3 4"},
        {"1\t\t2\n123456789\t3\n", "2x2 1 2 123456789 3"},
        {"1\t\t2\n3\t4\n", "2x2 1 2 3 4"},
        {"1\t\t123456789\t3\n123456789\t2\t\t3\n", "2x3 1 123456789 3 123456789 2 3"},
        {"1\t\t1234\t3\n1234\t2\t\t3\n", "2x3 1 1234 3 1234 2 3"},
        {"1,\t\t2\n\t3,\t4\n", "2x2 1 2 3 4"},
        {"1\t\t2\n\t3\t4\n", "line 2: a cell is empty, since lines 1 and 2"},
        {"1\t2\t\r\n3\t \t4\r\n", "line 2: a cell is empty"},
        {"1\t2\t3\n4\t\t6\n", "line 2: a cell is empty"},
        {"\xef\xbb\xbf\t1\n2\t\n", "line 2: a cell is empty"},
        {"1\t2\n3\t\t4\n\t5\t6\n", "line 3: a cell is empty, since lines 2 and 3"},
        {"1\t\t2\n123456789\t3\t\n", "line 2: a cell is empty"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void bad_tables_are_refused(void) {
    static const reading cases[] = {
        {"", "line 1: the file has no values"},
        {"1 2\n\n3\n", "line 3: this row's length is 1 and the first row's 2"},
        {"1 2\n3 4 5\n", "line 2: this row's length is 3"},
        {"age,size\n1,2\n", "line 1: 'age' is not an integer"},
        {"1\n2.5\n", "line 2: '2.5' is not an integer"},
        {"1e-400\n", "line 1: '1e-400' is not an integer"},
        {"12.000\n", "line 1: the point in 12.000 may be a thousands mark"},
        {"9007199254740993.0\n", "line 1: 9007199254740993.0 is past 2^53"},
        {"1 -\n", "line 1: '-' is not an integer"},
        {"\"\",1\n", "line 1: '\"\"' is not an integer"},
        {"\"1,000\"\n", "line 1: '\"1' is not an integer"},
        {"1,,2\n", "line 1: a cell is empty"},
        {";1\n", "line 1: a cell is empty"},
        {"1,5;2,5\n", "line 1: both ',' and ';'"},
        {"1 000;2\n", "line 1: both ' ' and ';'"},
        {"9223372036854775808\n", "line 1: 9223372036854775808 does not fit"},
        {"1 2 3\n4 5 6\n7 8 9\n", "line 3: more values than the limit of 6"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void the_check_catches_wrong_results(void) {
    int64_t column[] = {5, 2, 5}, keys[] = {2, 5, 5}, values[] = {2, 5, 0};
    int32_t ids[] = {1, 0, 2};
    size_t counts[] = {1, 2, 0}, distinct = 2;
    integer_table table = {3, 1, column};
    column_runs runs = {(int64_t *[]){keys}, (int32_t *[]){ids}, (int64_t *[]){values},
                        (size_t *[]){counts}, &distinct};
    CU_ASSERT_TRUE(runs_match_table(&runs, &table));
    unsigned char *targets[] = {(void *)&keys[0], (void *)&ids[2], (void *)&values[1],
                                (void *)&counts[1], (void *)&distinct};
    for (size_t i = 0; i < COUNT(targets); i++) {
        *targets[i] ^= 2;
        CU_ASSERT_FALSE(runs_match_table(&runs, &table));
        *targets[i] ^= 2;
    }
}

CU_TestInfo table_tests[] = {{"separators", every_separator_is_read},
                             {"tabs", tabs_that_align_are_told_from_empty_cells},
                             {"bad tables", bad_tables_are_refused},
                             {"result check", the_check_catches_wrong_results},
                             CU_TEST_INFO_NULL};
