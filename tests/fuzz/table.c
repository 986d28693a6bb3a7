#include "../../tools/column_runs/table.h"
#include "fuzz.h"

enum { MAX_VALUES = 500 }; /* low enough for the fuzzer to pass it */

/* Counts what the reader should have found, without its code. */
static size_t count_digit_runs(const uint8_t *data, size_t size) {
    size_t runs = 0;
    bool inside = false;
    for (size_t i = 0; i < size; i++) {
        bool digit = data[i] >= '0' && data[i] <= '9';
        runs += digit && !inside;
        inside = digit;
    }
    return runs;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    line_reader reader = open_bytes(data, size);
    integer_table table;
    bool accepted = table_read(&reader, MAX_VALUES, &table);
    check_and_close(&reader, accepted);
    size_t count = table.rows * table.columns;
    assert(accepted ? is_gzip(data, size) || count == count_digit_runs(data, size) : !table.values);
    assert(count <= MAX_VALUES);
    free(table.values);
    return 0;
}
