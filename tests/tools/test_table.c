#include "../../tools/column_runs/runs.h"
#include "readers.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_VALUES = 6 };

static void render(line_reader *reader, FILE *rendering) {
    integer_table table;
    bool accepted = table_read(reader, MAX_VALUES, &table);
    CU_ASSERT_EQUAL(accepted, !reader->error[0]);
    if (accepted)
        fprintf(rendering, "%zux%zu", table.rows, table.columns);
    for (size_t i = 0; i < table.rows * table.columns; i++)
        fprintf(rendering, " %" PRId64, table.values[i]);
    const char *name = table.names;
    for (size_t i = 0; name && i < table.columns; i++, name += strlen(name) + 1)
        fprintf(rendering, "[%s]", name);
    table_free(&table);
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

static void text_above_the_rows_is_read_or_skipped(void) {
    static const reading cases[] = {
        {"from,to\n3,10\n", "1x2 3 10[from][to]"},
        {"\"a, \"\"b\"\"\", \"c;d\",\r\n1,2,\r\n", "1x2 1 2[a, \"b\"][c;d]"},
        {"\"two\nlines\";Q1\n1;2\n", "1x2 1 2[two lines][Q1]"},
        {"size, in m\tday 1\n1\t2\n", "1x2 1 2[size, in m][day 1]"},
        {"\ta\n0\t5\n", "1x2 0 5[][a]"},
        {",a\n0,5\n", "1x2 0 5[][a]"},
        {"a\t\tb\n1\t\t2\n", "1x2 1 2[a][b]"},
        {"  a  \"b c\"\n --- ---\n  1  2\n", "1x2 1 2[a][b c]"},
        {"a | b\n1 | 2\n", "1x2 1 2[a][b]"},
        {"id,2023,2024\n1,2,3\n", "1x3 1 2 3[id][2023][2024]"},
        {"Na,K,none\n1,2,3\n", "1x3 1 2 3[Na][K][none]"},
        {"id,25%,0-9,1st,2024-01\n1,2,3,4,5\n", "1x5 1 2 3 4 5[id][25%][0-9][1st][2024-01]"},
        {"Sales in 2024\n7\n", "1x1 7[Sales in 2024]"},
        {"\xc3\xa9t\xc3\xa9,\x1b[2Jab\xc2\x9b\n1,2\n", "1x2 1 2[\xc3\xa9t\xc3\xa9][?[2Jab?]"},
        {"Weekly counts,\n,\nRows,1\na,b\n1,2\n", "1x2 1 2[a][b]"},
        {"2024 results, week 12, all sites\n1,2\n", "1x2 1 2"},
        {"\xef\xbb\xbfSEP=;\na;b\n1;2\n", "1x2 1 2[a][b]"},
        {"\"sep=,\"\n1,000\n", "1x2 1 0"},
        {"# 1 2\n% 3 4\n5 6 # 7\n#8 9\n", "1x2 5 6"},
        {"sep=:\n1:2\n", "line 1: ':' is no separator"},
        {"a,b\n", "line 1: the file has no values"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void a_bad_row_is_never_taken_for_text(void) {
    static const reading cases[] = {
        {"1,2x\n3,4\n", "line 1: '2x' is not an integer"},
        {"1,two\n3,4\n", "line 1: 'two' is not an integer"},
        {"l,2\n3,4\n", "line 1: 'l' is not an integer"},
        {"1,two,3\n3,4\n", "line 1: 'two' is not an integer"},
        {"2020,two\n3,4\n", "line 1: 'two' is not an integer"},
        {"l,\"1,200\"\n3,4\n", "line 1: 'l' is not an integer"},
        {"a,b\n1 kg,2 kg\n3,4\n", "line 2: 'kg' is not an integer"},
        {"NA\n3\n", "line 1: 'NA' is not an integer"},
        {"$5\n3\n", "line 1: '$5' is not an integer"},
        {"a,b\nx,1\n3,4\n", "line 2: 'x' is not an integer"},
        {"a,b\nNA,NA\n3,4\n", "line 2: 'NA' is not an integer"},
        {"name,age\nann,3\nbob,4\n", "line 2: 'ann' is not an integer"},
        {"1,2\n#N/A,3\n", "line 2: '#N/A' is not an integer"},
        {"1\n#DIV/0!\n", "line 2: '#DIV/0!' is not an integer"},
        {"1,2\n###,3\n", "line 2: '###' is not an integer"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void thousands_marks_are_read_or_named(void) {
    static const reading cases[] = {
        {"\"1,200\",\"-3,400,000\"\n", "1x2 1200 -3400000"},
        {"\"1 200\";3'400;5.600.700\n", "1x3 1200 3400 5600700"},
        {"1\xc2\xa0"
         "200\t3\xe2\x80\xaf"
         "400\n",
         "1x2 1200 3400"},
        {"a,b\n7,000\n", "1x2 7 0[a][b]"},
        {"7,000\n8,9\n", "2x2 7 0 8 9"},
        {"001 123 045\n", "1x3 1 123 45"},
        {"1.200\n", "line 1: the point in 1.200 may be a thousands mark"},
        {"1 200\t3 400\n", "line 1: a space between digits may be a thousands mark"},
        {"1,200\n7,000\n", "line 2: a comma between digits may be a thousands mark"},
        {"Total amount\n7 050\n", "line 2: a space between digits may be a thousands mark"},
        {"a,b\n1,200,5\n", "line 2: a comma between digits may be a thousands mark"},
        {"1;2\n1,200\n", "line 2: a comma between digits may be a thousands mark"},
        {"sep=;\n1,200\n", "line 2: the separator is not that of the sep= line"},
        {"5\n1,200\n", "line 2: this row's length is 2 and the first row's 1; make them even, and "
                       "take out any thousands marks"},
        {"\"9,223,372,036,854,775,808\"\n", "line 1: 9,223,372,036,854,775,808 does not fit"},
    };
    expect_readings(render, cases, COUNT(cases));
}

static void bad_tables_are_refused(void) {
    static const reading cases[] = {
        {"", "line 1: the file has no values"},
        {"1 2\n\n3\n", "line 3: this row's length is 1 and the first row's 2"},
        {"1 2\n3 4 5\n", "line 2: this row's length is 3"},
        {"1,2\nage,size\n", "line 2: 'age' is not an integer"},
        {"1\n2.5\n", "line 2: '2.5' is not an integer"},
        {"1e-400\n", "line 1: '1e-400' is not an integer"},
        {"12.000\n", "line 1: the point in 12.000 may be a thousands mark"},
        {"9007199254740993.0\n", "line 1: 9007199254740993.0 is past 2^53"},
        {"1 -\n", "line 1: '-' is not an integer"},
        {"\"\",1\n", "line 1: a cell is empty"},
        {"\"1,00\"\n", "line 1: '1,00' is not an integer"},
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
    integer_table table = {3, 1, column, NULL};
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
                             {"headings", text_above_the_rows_is_read_or_skipped},
                             {"bad first rows", a_bad_row_is_never_taken_for_text},
                             {"thousands", thousands_marks_are_read_or_named},
                             {"bad tables", bad_tables_are_refused},
                             {"result check", the_check_catches_wrong_results},
                             CU_TEST_INFO_NULL};
