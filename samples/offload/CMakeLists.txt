# The flags are GCC's. Its runtime for these directives is not built for the sanitizers.
if(NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR UMNEST_SANITIZE)
  message(STATUS "umnest: the OpenMP and OpenACC samples need GCC and no sanitizer, so are left out")
  return()
endif()

include(CheckCSourceCompiles)
set(flags -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_75
  -fcf-protection=none -fno-stack-protector)
list(JOIN flags " " CMAKE_REQUIRED_FLAGS)
string(APPEND CMAKE_REQUIRED_FLAGS " -fopenmp -no-pie")
check_c_source_compiles("int main(void) {\n#pragma omp target\n{}\n}" UMNEST_GCC_OFFLOADS)
if(NOT UMNEST_GCC_OFFLOADS)
  set(flags -foffload=disable)
endif()

foreach(name openmp openacc)
  umnest_sample(${name} ${name}.c)
  target_compile_options(sample-${name} PRIVATE -f${name} ${flags})
  target_link_options(sample-${name} PRIVATE -f${name} ${flags} -no-pie)
endforeach()
