# scripts/report, and the peers that only it times, on the double.
if(NOT TARGET cuda_double)
  return()
endif()

umnest_double_test(managed_peers MACHINES discrete no-concurrent
  SOURCES test_peers.c ${PROJECT_SOURCE_DIR}/bench/peers/managed.c ../core/support.c)

set(info ${PROJECT_SOURCE_DIR}/samples/info)
add_executable(double_info ${info}/main.c ${info}/json.c ${info}/tree.c)
target_link_libraries(double_info PRIVATE umnest_objects cuda_double m)
foreach(name passes fails unavailable command_line)
  add_test(NAME report.${name} COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/report.sh
    ${PROJECT_SOURCE_DIR}/scripts/report ${name} $<TARGET_FILE_DIR:double_info> ${CMAKE_CTEST_COMMAND})
endforeach()
