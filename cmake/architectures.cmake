# Chooses the GPUs to compile for, when umnest is the top project and the user has named none.
#
# Each architecture costs a whole compilation, so only the targets given to umnest_for_every_gpu get
# them all. The tests, samples and benchmark get PTX that the driver compiles for anything from
# Turing on, and Hopper's code too if this machine has a driver to run them with.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(for_programs 75-virtual)
  if(EXISTS /dev/nvidiactl)
    list(APPEND for_programs 90-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${for_programs} CACHE STRING "The GPUs to compile for")
  set(UMNEST_OWN_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CACHE INTERNAL "")
endif()

# .ci/run sets this on a machine with no GPU, where PTX alone is neither run nor shipped. It is not
# cached, so that no later build inherits slow code.
if(DEFINED ENV{UMNEST_QUICK_PTX} AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
  set(is_ptx_alone "$<STREQUAL:$<TARGET_PROPERTY:CUDA_ARCHITECTURES>,75-virtual>")
  add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:CUDA>,${is_ptx_alone}>:--Ofast-compile=max>")
endif()

function(umnest_for_every_gpu target)
  if(NOT UMNEST_OWN_ARCHITECTURES OR
     NOT "${CMAKE_CUDA_ARCHITECTURES}" STREQUAL "${UMNEST_OWN_ARCHITECTURES}")
    return()
  endif()
  # Machine code also runs on the later GPUs of its major version, as 80 does on Ada. A number
  # without a suffix adds PTX, for the GPUs that have no machine code here.
  set(architectures 75-real 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120)
  endif()
  if(NOT UMNEST_MACHINE_CODE)
    set(architectures 75-virtual)
  endif()
  message(STATUS "umnest: ${target} is compiled for ${architectures}")
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}")
endfunction()
