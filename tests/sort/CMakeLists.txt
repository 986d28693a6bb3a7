umnest_test(sort_random SOURCES test_random.c cases.c LIBRARIES test_views Threads::Threads)
if(UMNEST_HAVE_CUDA)
  target_compile_definitions(test_sort_random PRIVATE WITH_STREAMS)
  umnest_test(sort_large SOURCES test_large.c LIBRARIES umnest::kernels
    KINDS managed mirrored pinned)
endif()
