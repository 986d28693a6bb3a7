#include "../../tools/column_runs/table.h"
#include "fuzz.h"

enum { MAX_VALUES = 500 }; /* low enough for the fuzzer to pass it */

/* Any other input may be packed, or have text or marks among its digits. */
static bool is_bare(const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!data[i] || !strchr("0123456789 \t\r\n,;|+-", data[i]))
            return false;
    return !memmem(data, size, "--", 2);
}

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
    assert(accepted ? !is_bare(data, size) || count == count_digit_runs(data, size)
                    : !table.values);
    assert(count <= MAX_VALUES);
    table_free(&table);
    return 0;
}
