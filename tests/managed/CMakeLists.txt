if(NOT TARGET cuda_double)
  return()
endif()

# Each test chooses the machine that the double plays.
foreach(name paging hints budget placement steps machines gate)
  umnest_double_test(${name} SOURCES test_${name}.c stage.c ../core/support.c MACHINES discrete)
  target_compile_definitions(double_${name} PRIVATE
    MACHINES="${PROJECT_SOURCE_DIR}/tests/topology/machines/")
endforeach()
target_sources(double_gate PRIVATE ${PROJECT_SOURCE_DIR}/kernels/launch.c)
target_include_directories(double_gate PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
