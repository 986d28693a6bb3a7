# Finds what the libraries need. UMNEST_HAVE_CUDA tells whether a toolkit is in use.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(UMNEST_HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.4)
pkg_check_modules(UMNEST_XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)

set(UMNEST_HAVE_CUDA OFF)
if(UMNEST_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
  if(CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
    set(UMNEST_HAVE_CUDA ON)
  endif()
endif()

if(NOT UMNEST_HAVE_CUDA)
  message(STATUS "umnest: building without CUDA, for host memory only")
elseif(UMNEST_KERNELS) # the core is C, with one image of kernels that it builds by itself
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  include(${CMAKE_CURRENT_LIST_DIR}/architectures.cmake)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  if(NOT PROJECT_IS_TOP_LEVEL AND CMAKE_CUDA_ARCHITECTURES STREQUAL "52")
    set(CMAKE_CUDA_ARCHITECTURES 75) # CUDA 12's default is too old for the kernels
  endif()
endif()
