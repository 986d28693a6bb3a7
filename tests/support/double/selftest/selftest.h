/* Shared by the double's own tests. */
#ifndef CUDA_DOUBLE_SELFTEST_H
#define CUDA_DOUBLE_SELFTEST_H

#include "cuda_double.h"

#include <CUnit/CUnit.h>

enum { MIB = 1 << 20 };

#define OK(call) CU_ASSERT_EQUAL((int)(call), 0)
/* The call fails as exactly one new violation, whose text holds `words`. */
#define CAUGHT(call, words) CU_ASSERT(caught((int)(call), words))
#define TEST(function)                                                                             \
    { #function, function }

bool caught(int result, const char *words);

/* Whether reading `address` raises SIGSEGV; tried in a child process. */
bool host_traps(void *address);
bool kernel_traps(void *address, cudaStream_t stream);

void increment(void *byte);
cudaStream_t new_stream(unsigned flags);
unsigned char *new_managed(size_t bytes, unsigned flags);
unsigned char *new_device(size_t bytes);
unsigned char *new_pinned(size_t bytes);
size_t free_bytes(void);

extern CU_TestInfo machine_tests[], managed_tests[], stream_tests[], vmm_tests[];

#endif
