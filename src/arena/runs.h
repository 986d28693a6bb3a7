/* A run is a span of equal slots for small blocks. */
#ifndef UMNEST_SRC_RUNS_H
#define UMNEST_SRC_RUNS_H

#include "arena/state.h"

enum { UMI_SLOT_UNIT = 16, UMI_FREE_SLOT = 0x8000, UMI_NO_SLOT = 0x7fff };

static inline unsigned umi_slot_class(size_t slot_bytes) {
    return umi_class_of(slot_bytes / UMI_SLOT_UNIT - 1);
}

static inline bool umi_run_is_full(const umi_span *run) {
    return run->first_free == UMI_NO_SLOT && run->used + run->slot_bytes > run->bytes;
}

#endif
