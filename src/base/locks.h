/* The core's process-wide locks. A forked child finds them free, whoever held them in its parent,
 * so what each guards must make sense at any moment. */
#ifndef UMNEST_SRC_LOCKS_H
#define UMNEST_SRC_LOCKS_H

typedef enum umi_global_lock_name {
    UMI_BUDGET_LOCK,
    UMI_MACHINE_LOCK,
    UMI_SCRATCH_LOCK,
    UMI_STRICT_LOCK,
    UMI_GLOBAL_LOCKS
} umi_global_lock_name;

void umi_global_lock(umi_global_lock_name name);
void umi_global_unlock(umi_global_lock_name name);

#endif
