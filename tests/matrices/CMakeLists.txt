umnest_test(kernel_matrices SOURCES test_random.c batches.c matrices.c
  LIBRARIES test_views Threads::Threads)
if(UMNEST_HAVE_CUDA)
  target_compile_definitions(test_kernel_matrices PRIVATE TEST_HAS_STREAMS)
endif()

umnest_test(kernel_batch_limits SOURCES test_batch_limits.c LIBRARIES kernel_fixture)
