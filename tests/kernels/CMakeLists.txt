# It links no library of kernels, so that the failure sweep can bring its own.
file(GLOB jobs CONFIGURE_DEPENDS jobs/*.c)
add_library(kernel_driver STATIC calls.c driver.c fixture.c ${jobs})
target_include_directories(kernel_driver PUBLIC .)
target_link_libraries(kernel_driver PUBLIC test_harness Threads::Threads)
umnest_strict(kernel_driver)
set(libraries LIBRARIES kernel_driver umnest::kernels)

if(UMNEST_SANITIZE MATCHES thread)
  # These fill and check rows between the calls, when the library has no thread left.
  set_source_files_properties(fixture.c ${jobs} PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
  # Their sizes are for the GPU's code. Smaller tests of each suite share the same loops among threads.
  set(slow_reduce millions_of_tiny_rows)
  set(slow_map millions_of_entries millions_of_finds_in_small_maps)
endif()

foreach(name calls copy reduce sort runs matrix batch map misuse views bounds large threads outputs)
  umnest_test(kernel_${name} SOURCES test_${name}.c ${libraries} EXCEPT ${slow_${name}})
endforeach()

set(compile ${CMAKE_C_COMPILER} -fsyntax-only -I${PROJECT_SOURCE_DIR}/include)
foreach(language c c++)
  foreach(mistake "IDS=char*" "IDS=um_map*" "COUNTS=char**" "COUNTS=um_map*")
    string(MAKE_C_IDENTIFIER "${language}_${mistake}" name)
    add_test(NAME kernel_mistyped.${name}
      COMMAND ${compile} -D${mistake} -x ${language} ${CMAKE_CURRENT_SOURCE_DIR}/mistyped.c)
    set_tests_properties(kernel_mistyped.${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "error: .*(_Generic|generic association|um_must_be_numbers_)")
  endforeach()
endforeach()
if(NOT UMNEST_HAVE_CUDA)
  return()
endif()

target_include_directories(kernel_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
foreach(file test_block_order.cu test_capture.c test_sort_large.c test_streams.c test_templates.cu)
  string(REGEX REPLACE "test_(.*)\\..*" "\\1" name ${file})
  umnest_test(kernel_${name} SOURCES ${file} ${libraries} KINDS managed mirrored pinned)
endforeach()
target_compile_options(test_kernel_templates PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
if(NOT TARGET cuda_double)
  return()
endif()

# The kernels' real host code, on the double.
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
umnest_machine_test(gate ${kernels}/gate.c ${kernels}/operands.c ${kernels}/overlap.c
  ${kernels}/engine/cpu.c ${kernels}/engine/launch.c double/runtime.c)
umnest_double_test(scratch MACHINES discrete SOURCES test_scratch.c double/runtime.c
  ../support/arenas.c ${kernels}/engine/scratch.c ${kernels}/engine/launch.c)
target_include_directories(double_gate PRIVATE ${kernels})
target_include_directories(double_scratch PRIVATE ${kernels})
target_link_options(double_scratch PRIVATE LINKER:--wrap=cudaMallocAsync,--wrap=cudaFreeAsync)

umnest_double_test(launches MACHINES discrete no-concurrent:managed SOURCES
  test_sweep.c double/runtime.c double/blas.c ../support/faults.c ../support/arenas.c
  $<TARGET_OBJECTS:umnest_kernels_c> $<TARGET_OBJECTS:umnest_kernels_cuda>)
target_link_libraries(double_launches PRIVATE kernel_driver stdc++)
set_target_properties(double_launches PROPERTIES LINKER_LANGUAGE C)
target_link_options(double_launches PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=mmap)
