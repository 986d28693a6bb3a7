# The C objects link nothing, so that tests can put the double in the CUDA runtime's place.
file(GLOB c_sources CONFIGURE_DEPENDS *.c */*.c)
set(with_cuda engine/launch.c engine/row_plan.c engine/scratch.c matrix/blas.c)
list(TRANSFORM with_cuda PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM c_sources ${with_cuda})
add_library(umnest_kernels_c OBJECT ${c_sources})
target_include_directories(umnest_kernels_c PUBLIC
  . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
umnest_strict(umnest_kernels_c)

add_library(umnest_kernels $<TARGET_OBJECTS:umnest_kernels_c>)
add_library(umnest::kernels ALIAS umnest_kernels)
target_link_libraries(umnest_kernels PUBLIC umnest::umnest PRIVATE Threads::Threads)
set_target_properties(umnest_kernels PROPERTIES EXPORT_NAME kernels LINKER_LANGUAGE C
  VERSION ${PROJECT_VERSION} SOVERSION ${UMNEST_RELEASE})

if(UMNEST_HAVE_CUDA)
  # An object library of their own keeps the CUDA language out of what C projects link.
  file(GLOB cuda_sources CONFIGURE_DEPENDS */*.cu)
  add_library(umnest_kernels_cuda OBJECT ${cuda_sources})
  target_include_directories(umnest_kernels_cuda PRIVATE
    . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(umnest_kernels_cuda PRIVATE -Xcompiler=-fno-exceptions)
  umnest_strict(umnest_kernels_cuda)
  target_sources(umnest_kernels_c PRIVATE ${with_cuda})
  target_include_directories(umnest_kernels_c SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_sources(umnest_kernels PRIVATE $<TARGET_OBJECTS:umnest_kernels_cuda>)
  # CUB needs the C++ runtime, which a C project does not link by itself.
  target_link_libraries(umnest_kernels PRIVATE CUDA::cudart CUDA::cublas stdc++)
endif()
