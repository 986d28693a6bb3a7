if(TARGET cuda_double)
  umnest_double_test(sweep SOURCES test_sweep.c arena_calls.c clone_calls.c container_calls.c
    image_calls.c interop_calls.c scene.c ../support/faults.c ../support/arenas.c MACHINES multi-gpu
    MAY_SKIP lengths_on_the_device_may_fail_to_come)
  umnest_double_test(broken_moves SOURCES test_broken_moves.c ../support/faults.c ../support/arenas.c
    MACHINES discrete no-concurrent:managed)
  foreach(target double_sweep double_broken_moves)
    target_link_options(${target} PRIVATE
      LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=mmap)
  endforeach()
endif()
