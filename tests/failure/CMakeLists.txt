umnest_test(endurance SOURCES test_endurance.c ../core/support.c KINDS host)

if(TARGET cuda_double)
  umnest_double_test(sweep SOURCES test_sweep.c arena_calls.c clone_calls.c container_calls.c
    scene.c faults.c ../core/support.c MACHINES multi-gpu)
  umnest_double_test(broken_moves SOURCES test_broken_moves.c faults.c ../core/support.c
    MACHINES discrete no-concurrent)
  umnest_double_test(kernel_memory SOURCES test_kernel_memory.c faults.c ../core/support.c
    ../../kernels/cpu/sort.c ../../kernels/gpu/support.c MACHINES discrete)
  target_include_directories(double_kernel_memory PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
  foreach(target double_sweep double_broken_moves double_kernel_memory)
    target_link_options(${target} PRIVATE
      LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=mmap)
  endforeach()
endif()
