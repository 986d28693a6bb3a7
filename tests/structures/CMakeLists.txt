foreach(name shapes objects copies parts paths check audit graphs one_way borrow)
  umnest_test(${name} SOURCES test_${name}.c support.c)
  umnest_double_test(${name} SOURCES test_${name}.c support.c MACHINES discrete no-concurrent)
endforeach()

umnest_test(large_clones SOURCES test_large_clones.c support.c)

if(UMNEST_HAVE_CUDA)
  umnest_test(check_cuda SOURCES test_check_cuda.c support.c KINDS managed mirrored pinned
    MAY_SKIP managed_memory_is_followed another_gpus_memory)
  umnest_double_test(check_cuda SOURCES test_check_cuda.c support.c MACHINES discrete multi-gpu
    MAY_SKIP managed_memory_is_followed another_gpus_memory)
  umnest_test(callback SOURCES test_callback.cu support.c KINDS managed mirrored pinned)
endif()
