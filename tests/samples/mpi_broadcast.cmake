# Every rank must get the whole of what rank 0 packed. Takes MPIEXEC and PROGRAM.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/mpi_environment.cmake)

set(total 0)
foreach(material RANGE 999)
  math(EXPR length "1 + ${material} * 37 % 101")
  math(EXPR total "${total} + ${length} * (${length} + 1) / 2")
endforeach()

execute_process(COMMAND ${MPIEXEC} --host localhost:2 --bind-to none -n 2 ${PROGRAM}
  OUTPUT_VARIABLE report COMMAND_ERROR_IS_FATAL ANY)
foreach(rank 0 1)
  if(NOT report MATCHES "rank ${rank} has 1000 alloys with a total density of ${total},")
    message(FATAL_ERROR "rank ${rank} should have a total of ${total}:\n${report}")
  endif()
endforeach()
