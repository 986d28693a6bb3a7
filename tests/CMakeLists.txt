pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
set(UMNEST_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Real inputs, if there are any")

# The double defines cudaMallocManaged, which a build without the managed kind must not contain.
if(UMNEST_HAVE_CUDA AND UMNEST_MANAGED)
  add_subdirectory(support/double)
endif()

add_library(test_harness STATIC support/harness.c)
target_include_directories(test_harness PUBLIC support ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_harness PUBLIC PkgConfig::CUNIT m)
umnest_strict(test_harness)

add_executable(harness_outcomes support/outcomes.c)
target_link_libraries(harness_outcomes PRIVATE test_harness umnest::umnest)
umnest_strict(harness_outcomes)
add_test(NAME harness.outcomes
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/support/outcomes.sh $<TARGET_FILE:harness_outcomes>)

# One skipped test makes CTest call its whole suite skipped, so each test named in MAY_SKIP gets a
# ctest of its own. Those in EXCEPT are left out. Sets `added` to the names of the ctests.
function(add_suite suite)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;MAY_SKIP;EXCEPT")
  string(JOIN , apart ${arg_MAY_SKIP} ${arg_EXCEPT})
  add_test(NAME ${suite} COMMAND ${arg_COMMAND})
  set_tests_properties(${suite} PROPERTIES ENVIRONMENT_MODIFICATION UMNEST_TEST_EXCEPT=set:${apart})
  set(added ${suite})
  foreach(test IN LISTS arg_MAY_SKIP)
    add_test(NAME ${suite}.${test} COMMAND ${arg_COMMAND})
    set_tests_properties(${suite}.${test} PROPERTIES
      ENVIRONMENT_MODIFICATION UMNEST_TEST_ONLY=set:${test})
    list(APPEND added ${suite}.${test})
  endforeach()
  set_tests_properties(${added} PROPERTIES SKIP_RETURN_CODE 77)
  set(added ${added} PARENT_SCOPE)
endfunction()

# test_NAME, on the real libraries: one ctest for each kind, skipped where the machine lacks it.
function(umnest_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KINDS;LIBRARIES;MAY_SKIP;EXCEPT")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE test_harness umnest::umnest ${arg_LIBRARIES}
    $<$<BOOL:${UMNEST_HAVE_CUDA}>:CUDA::cudart>)
  umnest_strict(test_${name})
  if(NOT arg_KINDS)
    set(arg_KINDS managed mirrored pinned host)
  endif()
  foreach(kind ${arg_KINDS})
    add_suite(${name}.${kind} COMMAND test_${name} ${kind}
      MAY_SKIP ${arg_MAY_SKIP} EXCEPT ${arg_EXCEPT})
    if(NOT kind STREQUAL "host")
      set_tests_properties(${added} PROPERTIES RESOURCE_LOCK gpu)
    endif()
  endforeach()
endfunction()

# double_NAME, on the unchanged core and the double: one ctest for each machine played. A slow suite
# may name a machine as MACHINE:KIND:..., with the kinds that would not repeat another machine's run.
function(umnest_double_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;MACHINES;MAY_SKIP;EXCEPT")
  if(NOT TARGET cuda_double)
    return()
  endif()
  add_executable(double_${name} ${arg_SOURCES})
  target_link_libraries(double_${name} PRIVATE test_harness umnest_objects cuda_double)
  target_compile_definitions(double_${name} PRIVATE TEST_ON_DOUBLE)
  umnest_strict(double_${name})
  foreach(machine ${arg_MACHINES})
    string(REPLACE : ";" kinds ${machine})
    list(POP_FRONT kinds machine)
    add_suite(${name}.double.${machine} COMMAND double_${name} ${kinds}
      MAY_SKIP ${arg_MAY_SKIP} EXCEPT ${arg_EXCEPT})
    set_tests_properties(${added} PROPERTIES ENVIRONMENT CUDA_DOUBLE_MACHINE=${machine})
  endforeach()
endfunction()

# The three usual ways to build test_NAME.c, each on the helpers of one file in support/.
set(support_dir ${CMAKE_CURRENT_SOURCE_DIR}/support)

# On every kind, and on every machine of the double. Further arguments go to both. A SLOW suite runs
# a kind only on the machines that differ in something that the kind depends on.
function(umnest_arena_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SLOW "" "")
  set(machines no-concurrent no-managed multi-gpu)
  if(arg_SLOW)
    set(machines no-concurrent:managed no-managed:mirrored multi-gpu:managed:mirrored:pinned)
  endif()
  set(arguments SOURCES test_${name}.c ${support_dir}/arenas.c ${arg_UNPARSED_ARGUMENTS})
  umnest_test(${name} ${arguments} LIBRARIES Threads::Threads)
  umnest_double_test(${name} ${arguments} MACHINES discrete ${machines} no-driver)
endfunction()

# On every kind, and on the double with and without concurrent access.
function(umnest_structure_test name)
  set(arguments SOURCES test_${name}.c ${support_dir}/structures.c ${ARGN})
  umnest_test(${name} ${arguments})
  umnest_double_test(${name} ${arguments} MACHINES discrete no-concurrent)
endfunction()

# On the double alone, for tests that choose the machine that it plays.
function(umnest_machine_test name)
  umnest_double_test(${name} MACHINES discrete
    SOURCES test_${name}.c ${support_dir}/machines.c ${support_dir}/arenas.c ${ARGN})
  if(TARGET double_${name})
    target_compile_definitions(double_${name} PRIVATE
      MACHINES="${PROJECT_SOURCE_DIR}/tests/topology/machines/")
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/.*" "")
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
