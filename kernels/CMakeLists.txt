# The C objects link nothing, so that tests can put the double in the CUDA runtime's place.
add_library(umnest_kernels_c OBJECT
  launch.c calls/batches.c calls/maps.c calls/matrices.c calls/rows.c
  cpu/map.c cpu/matrix.c cpu/reduce.c cpu/rows.c cpu/runs.c cpu/scan.c cpu/sort.c cpu/transpose.c)
target_include_directories(umnest_kernels_c PUBLIC
  . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
umnest_strict(umnest_kernels_c)

add_library(umnest_kernels $<TARGET_OBJECTS:umnest_kernels_c>)
add_library(umnest::kernels ALIAS umnest_kernels)
target_link_libraries(umnest_kernels PUBLIC umnest::umnest PRIVATE Threads::Threads)
set_target_properties(umnest_kernels PROPERTIES EXPORT_NAME kernels LINKER_LANGUAGE C
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(UMNEST_HAVE_CUDA)
  # An object library of their own keeps the CUDA language out of what C projects link.
  file(GLOB cuda_sources CONFIGURE_DEPENDS gpu/*.cu)
  add_library(umnest_kernels_cuda OBJECT ${cuda_sources})
  target_include_directories(umnest_kernels_cuda PRIVATE
    . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(umnest_kernels_cuda PRIVATE -Xcompiler=-fno-exceptions)
  umnest_strict(umnest_kernels_cuda)
  target_sources(umnest_kernels_c PRIVATE gpu/blas.c gpu/row_plan.c gpu/scratch.c gpu/support.c)
  target_include_directories(umnest_kernels_c SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_sources(umnest_kernels PRIVATE $<TARGET_OBJECTS:umnest_kernels_cuda>)
  # CUB needs the C++ runtime, which a C project does not link by itself.
  target_link_libraries(umnest_kernels PRIVATE CUDA::cudart CUDA::cublas stdc++)
endif()
