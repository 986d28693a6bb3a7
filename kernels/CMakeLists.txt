add_library(umnest_kernels entries.c launch.c
  cpu/map.c cpu/matrix.c cpu/reduce.c cpu/rows.c cpu/runs.c cpu/scan.c cpu/sort.c cpu/transpose.c)
add_library(umnest::kernels ALIAS umnest_kernels)
target_include_directories(umnest_kernels PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(umnest_kernels PUBLIC umnest::umnest PRIVATE Threads::Threads)
set_target_properties(umnest_kernels PROPERTIES EXPORT_NAME kernels
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
umnest_strict(umnest_kernels)

if(UMNEST_HAVE_CUDA)
  # An object library of their own keeps the CUDA language out of what C projects link.
  add_library(umnest_kernels_cuda OBJECT
    gpu/batch.cu gpu/map.cu gpu/matrix.cu gpu/reduce.cu gpu/runs.cu gpu/scan.cu gpu/sort.cu
    gpu/sort_radix.cu gpu/transpose.cu)
  target_include_directories(umnest_kernels_cuda PRIVATE
    . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(umnest_kernels_cuda PRIVATE -Xcompiler=-fno-exceptions)
  umnest_strict(umnest_kernels_cuda)
  target_sources(umnest_kernels PRIVATE gpu/blas.c gpu/row_plan.c gpu/scratch.c gpu/support.c
    $<TARGET_OBJECTS:umnest_kernels_cuda>)
  # CUB needs the C++ runtime, which a C project does not link by itself.
  target_link_libraries(umnest_kernels PRIVATE CUDA::cudart CUDA::cublas stdc++)
  set_target_properties(umnest_kernels PROPERTIES LINKER_LANGUAGE C)
endif()
