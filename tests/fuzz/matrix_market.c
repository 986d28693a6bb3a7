#include "../../tools/rowstats/matrix_market.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    line_reader reader = open_bytes(data, size);
    market_matrix matrix;
    bool accepted = market_read(&reader, &matrix);
    check_and_close(&reader, accepted);
    assert(accepted || (!matrix.entries && matrix.count == 0));
    assert(matrix.rows <= MARKET_MAX_ROWS && matrix.count <= reader.bytes);
    for (size_t i = 0; i < matrix.count; i++)
        assert(matrix.entries[i].row < matrix.rows && matrix.entries[i].column < matrix.columns);
    free(matrix.entries);
    return 0;
}
