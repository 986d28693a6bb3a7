foreach(name objects contexts paths check audit draw)
  umnest_structure_test(${name})
endforeach()

if(UMNEST_HAVE_CUDA)
  set(arguments SOURCES test_check_cuda.c ../support/structures.c
    MAY_SKIP managed_memory_is_followed another_gpus_memory)
  umnest_test(check_cuda ${arguments} KINDS managed mirrored pinned)
  umnest_double_test(check_cuda ${arguments} MACHINES discrete multi-gpu)
endif()
