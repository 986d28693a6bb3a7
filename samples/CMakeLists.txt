# Builds sample-NAME, which checks its own result. It is tested on the CPU, and on a GPU if there is
# one: a sample that finds none prints "No GPU is in use".
function(umnest_sample name)
  string(REPLACE "_" "-" program sample-${name})
  umnest_program(${program} ${ARGN})
  if(UMNEST_TESTS)
    add_test(NAME ${program}.host COMMAND ${program})
    set_tests_properties(${program}.host PROPERTIES ENVIRONMENT UMNEST_MEMORY=host)
    add_test(NAME ${program}.gpu
      COMMAND sh ${PROJECT_SOURCE_DIR}/tests/support/on_gpu.sh $<TARGET_FILE:${program}>)
    set_tests_properties(${program}.gpu PROPERTIES RESOURCE_LOCK gpu SKIP_RETURN_CODE 77)
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE "/.*" "")
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
