if(NOT TARGET umnest::shapes)
  add_test(NAME generator.needs_libclang COMMAND sh -c "exit 77")
  set_tests_properties(generator.needs_libclang PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

umnest_test(generated SOURCES test_generated.c)
umnest_add_shapes(test_generated model.h model.shapes)
umnest_double_test(generated SOURCES test_generated.c MACHINES discrete no-concurrent)
if(TARGET double_generated)
  umnest_add_shapes(double_generated model.h model.shapes)
endif()

# Calls a function of generator.sh, with any further arguments.
function(generator_test name)
  add_test(NAME generator.${name}
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/generator.sh $<TARGET_FILE:umnest::shapes> ${ARGN})
  set_tests_properties(generator.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

foreach(name stale missing_lines wrong_lines drafts guesses drafts_of_libraries templates
    unsized_tails nameless_structs classes_left_out include_guards hidden_members saved_forms)
  generator_test(${name} ${name})
endforeach()
generator_test(command_line command_line ${PROJECT_VERSION})
foreach(compiler gcc g++ clang clang++)
  generator_test(compiles.${compiler} compiles ${compiler})
endforeach()
if(UMNEST_HAVE_CUDA)
  generator_test(compiles.nvcc compiles ${CMAKE_CUDA_COMPILER})
  generator_test(cuda_header cuda_header ${CMAKE_CUDA_COMPILER} ${CUDAToolkit_INCLUDE_DIRS})
endif()
