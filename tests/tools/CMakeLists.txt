add_subdirectory(shapes)
if(NOT UMNEST_PROGRAMS)
  return()
endif()

add_test(NAME tools.info COMMAND ${CMAKE_COMMAND} -DINFO=$<TARGET_FILE:umnest-info>
  -DMACHINES=${PROJECT_SOURCE_DIR}/tests/topology/machines -P ${CMAKE_CURRENT_SOURCE_DIR}/info.cmake)

set(tools ${PROJECT_SOURCE_DIR}/tools)
add_executable(test_readers readers.c test_lines.c test_matrix_market.c test_table.c
  ${tools}/column_runs/cells.c ${tools}/column_runs/heading.c
  ${tools}/column_runs/table.c ${tools}/column_runs/tabs.c ${tools}/column_runs/runs.c)
target_link_libraries(test_readers PRIVATE market_reader PkgConfig::CUNIT m)
umnest_strict(test_readers)
add_test(NAME tools.readers COMMAND test_readers)

# Calls a function of the program's test script, with any further arguments.
function(program_test program name)
  string(REPLACE "-" "_" script ${program}.sh)
  add_test(NAME tools.${program}.${name}
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:umnest-${program}> ${ARGN})
  set_tests_properties(tools.${program}.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

program_test(rowstats command_line common_command_line)
foreach(name small unusual generated progress archives cut_archives)
  program_test(rowstats ${name} ${name})
endforeach()
foreach(name adder_dcop_05 Erdos971 hangGlider_2 lp_e226 rajat01)
  program_test(rowstats ${name} real ${UMNEST_SHARED_DIR}/data/${name}.mtx)
endforeach()

program_test(column-runs command_line common_command_line)
program_test(column-runs small small)
program_test(column-runs headings headings)
program_test(column-runs extremes extremes)
program_test(column-runs square random 301 257 40)
# Both pass 65,535, the most blocks that a grid has in y.
program_test(column-runs tall random 150001 2 5000)
program_test(column-runs wide random 3 100003 3)

set(cases command_line sums real_gpu advice page_faults picture)
# Only a build with CUDA has NVTX, and nsys cannot be injected ahead of a sanitizer's runtime.
if(UMNEST_HAVE_CUDA AND NOT UMNEST_SANITIZE)
  umnest_program(profiled profiled.c)
  list(APPEND cases end_to_end)
endif()
foreach(name IN LISTS cases)
  add_test(NAME python.profile.${name} COMMAND sh -c "command -v python3 || exit 77; exec \"$@\"" -
    python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_profile.py ${PROJECT_BINARY_DIR}/bin/umnest-profile
    ${name} $<$<TARGET_EXISTS:profiled>:$<TARGET_FILE_DIR:umnest-info>/profiled>)
  set_tests_properties(python.profile.${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
