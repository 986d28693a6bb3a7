# Compares the MPI sample on two ranks with one. Takes MPIEXEC and PROGRAM.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/mpi_environment.cmake)

function(run ranks rows result)
  execute_process(
    COMMAND ${MPIEXEC} --host localhost:${ranks} --bind-to none -n ${ranks} ${PROGRAM} ${rows}
    OUTPUT_VARIABLE sums ERROR_VARIABLE places RESULT_VARIABLE status)
  if(NOT status EQUAL 0 OR NOT places MATCHES "rank 0 of ${ranks}:")
    message(FATAL_ERROR "${ranks} ranks on ${rows} rows ended with ${status}:\n${places}")
  endif()
  set(${result} "${sums}" PARENT_SCOPE)
endfunction()

# One row leaves a rank with nothing to do.
foreach(rows 1 1001)
  run(1 ${rows} alone)
  run(2 ${rows} shared)
  if(NOT shared STREQUAL alone)
    message(FATAL_ERROR "two ranks gave:\n${shared}\nbut one gave:\n${alone}")
  endif()
endforeach()

set(expected "row,length,sum\n")
foreach(row RANGE 1000)
  math(EXPR length "(${row} + 1) * 37 % 101")
  math(EXPR sum "${length} * ${row} + ${length} * (${length} - 1) / 2")
  string(APPEND expected "${row},${length},${sum}\n")
endforeach()
if(NOT shared STREQUAL expected)
  message(FATAL_ERROR "the sums are wrong:\n${shared}")
endif()
