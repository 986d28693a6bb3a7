foreach(name objects paths check audit draw)
  umnest_structure_test(${name})
endforeach()

# That refusal takes seconds, and comes before the arena is touched, so one kind is enough.
set(sources SOURCES test_contexts.c ../support/structures.c)
umnest_test(contexts ${sources})
umnest_double_test(contexts ${sources} MACHINES discrete no-concurrent:managed
  EXCEPT more_than_linear_work_is_refused)

if(UMNEST_HAVE_CUDA)
  set(arguments SOURCES test_check_cuda.c ../support/structures.c
    MAY_SKIP managed_memory_is_followed another_gpus_memory)
  umnest_test(check_cuda ${arguments} KINDS managed mirrored pinned)
  umnest_double_test(check_cuda ${arguments} MACHINES discrete multi-gpu)
endif()
