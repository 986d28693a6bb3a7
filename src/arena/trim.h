/* How um_arena_trim reaches the scratch that the kernels library keeps. */
#ifndef UMNEST_SRC_TRIM_H
#define UMNEST_SRC_TRIM_H

#include "base/error.h"

/* Called with the device current, after its work has ended. */
typedef um_status umi_scratch_release(int device);

/* NULL withdraws it, and waits for a call of it to end, so the library can then be unloaded. */
UMI_SHARED void umi_set_scratch_release(umi_scratch_release *release);

#endif
