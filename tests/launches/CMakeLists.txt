# The kernels' real host code, on the double.
if(NOT TARGET cuda_double)
  return()
endif()

umnest_double_test(launches MACHINES discrete no-concurrent SOURCES
  test_sweep.c runtime.c blas.c ../engine/every_call.c ../support/faults.c ../support/arenas.c
  $<TARGET_OBJECTS:umnest_kernels_c> $<TARGET_OBJECTS:umnest_kernels_cuda>)
target_link_libraries(double_launches PRIVATE stdc++)
set_target_properties(double_launches PROPERTIES LINKER_LANGUAGE C)
target_link_options(double_launches PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=mmap)

set(engine ${PROJECT_SOURCE_DIR}/kernels/engine)
umnest_double_test(scratch MACHINES discrete
  SOURCES test_scratch.c runtime.c ../support/arenas.c ${engine}/scratch.c ${engine}/device.c)
target_include_directories(double_scratch PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
