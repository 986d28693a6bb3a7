/* Strict mode, which UMNEST_STRICT=1 turns on. */
#ifndef UMNEST_SRC_STRICT_H
#define UMNEST_SRC_STRICT_H

#include "memory/memory.h"

/* As the variable was when an arena was last created, or at the first call if none has been. */
UMI_SHARED bool umi_strict(void);

/* Between these two, CPU kernels can reach every host arena that is on the device. Threads may
 * overlap. Without strict mode they do nothing. */
UMI_SHARED void umi_strict_admit(void);
UMI_SHARED void umi_strict_dismiss(void);

/* Reads the variable afresh. */
um_status umi_strict_read(bool *strict);

/* Starts or stops watching a strict arena for host accesses. Its slabs stay as they are meanwhile.
 */
void umi_strict_guard(um_arena *arena, bool guarded);

/* Copies to or from a range of a guarded host arena. */
void umi_strict_copy(void *to, const void *from, const umi_range *range);

#endif
