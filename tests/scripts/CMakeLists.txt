set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(scripts ${PROJECT_SOURCE_DIR}/scripts)

add_test(NAME scripts.commands COMMAND sh ${here}/scripts.sh ${scripts})
add_test(NAME scripts.sanitize COMMAND sh ${here}/sanitize.sh ${scripts}/sanitize)
add_test(NAME python.chart COMMAND sh ${here}/chart.sh ${scripts}/chart)
set_tests_properties(python.chart PROPERTIES SKIP_RETURN_CODE 77)

if(TARGET cuda_double)
  set(info ${PROJECT_SOURCE_DIR}/tools/info)
  add_executable(double_info ${info}/main.c ${info}/json.c ${info}/tree.c)
  target_link_libraries(double_info PRIVATE umnest_objects cuda_double m)
  foreach(name passes fails unavailable command_line)
    add_test(NAME scripts.report.${name} COMMAND sh ${here}/report.sh
      ${scripts}/report ${name} $<TARGET_FILE_DIR:double_info> ${CMAKE_CTEST_COMMAND})
  endforeach()
endif()
