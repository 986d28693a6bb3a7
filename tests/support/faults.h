/* Makes the nth host allocation or CUDA call fail, and counts host blocks. For one caller. */
#ifndef UMNEST_TESTS_FAULTS_H
#define UMNEST_TESTS_FAULTS_H

#include "arenas.h"

typedef enum fault { HOST_FAULT, CUDA_FAULT, FAULTS } fault;

void fault_arm(fault source, size_t nth);

/* True if the failure happened. */
bool fault_disarm(fault source);

/* It first empties the slab cache. */
size_t host_blocks(void);

#endif
