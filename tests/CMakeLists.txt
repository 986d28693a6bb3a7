pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
set(UMNEST_SHARED_DIR ${PROJECT_SOURCE_DIR}/../shared CACHE PATH "Real inputs, if there are any")

# The double defines cudaMallocManaged, which a build without the managed kind must not contain.
if(UMNEST_HAVE_CUDA AND UMNEST_MANAGED)
  add_subdirectory(double)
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
# ctest of its own. Sets `added` to the names of the ctests.
function(add_suite suite)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;MAY_SKIP")
  list(JOIN arg_MAY_SKIP , apart)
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
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KINDS;LIBRARIES;MAY_SKIP")
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE test_harness umnest::umnest ${arg_LIBRARIES}
    $<$<BOOL:${UMNEST_HAVE_CUDA}>:CUDA::cudart>)
  umnest_strict(test_${name})
  if(NOT arg_KINDS)
    set(arg_KINDS managed mirrored pinned host)
  endif()
  foreach(kind ${arg_KINDS})
    add_suite(${name}.${kind} COMMAND test_${name} ${kind} MAY_SKIP ${arg_MAY_SKIP})
    if(NOT kind STREQUAL "host")
      set_tests_properties(${added} PROPERTIES RESOURCE_LOCK gpu)
    endif()
  endforeach()
endfunction()

# double_NAME, on the unchanged core and the double: one ctest for each machine played.
function(umnest_double_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;MACHINES;MAY_SKIP")
  if(NOT TARGET cuda_double)
    return()
  endif()
  add_executable(double_${name} ${arg_SOURCES})
  target_link_libraries(double_${name} PRIVATE test_harness umnest_objects cuda_double)
  target_compile_definitions(double_${name} PRIVATE TEST_ON_DOUBLE)
  umnest_strict(double_${name})
  foreach(machine ${arg_MACHINES})
    add_suite(${name}.double.${machine} COMMAND double_${name} MAY_SKIP ${arg_MAY_SKIP})
    set_tests_properties(${added} PROPERTIES ENVIRONMENT CUDA_DOUBLE_MACHINE=${machine})
  endforeach()
endfunction()

# Each folder with a CMakeLists.txt is a topic.
file(GLOB topics CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM topics REPLACE "/.*" "")
list(REMOVE_ITEM topics double)
if(NOT UMNEST_PROGRAMS)
  list(REMOVE_ITEM topics programs)
endif()
foreach(topic IN LISTS topics)
  add_subdirectory(${topic})
endforeach()
