find_package(MPI COMPONENTS C QUIET)
if(NOT MPI_C_FOUND)
  message(STATUS "umnest: no MPI, so the MPI samples are left out")
  return()
endif()

foreach(name broadcast row_sums)
  umnest_program(mpi_${name} ${name}.c)
  target_link_libraries(mpi_${name} PRIVATE umnest::kernels MPI::MPI_C)
endforeach()

if(UMNEST_TESTS AND MPIEXEC_EXECUTABLE)
  add_test(NAME mpi_row_sums COMMAND ${CMAKE_COMMAND} -DMPIEXEC=${MPIEXEC_EXECUTABLE}
    -DPROGRAM=$<TARGET_FILE:mpi_row_sums> -P ${PROJECT_SOURCE_DIR}/tests/samples/mpi_row_sums.cmake)
  add_test(NAME mpi_broadcast COMMAND ${CMAKE_COMMAND} -DMPIEXEC=${MPIEXEC_EXECUTABLE}
    -DPROGRAM=$<TARGET_FILE:mpi_broadcast> -P ${PROJECT_SOURCE_DIR}/tests/samples/mpi_broadcast.cmake)
endif()
