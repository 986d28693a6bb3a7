set(machines ${CMAKE_CURRENT_SOURCE_DIR}/machines)

# Builds test_NAME.c on the given CUDA runtime, and runs each suite that follows on its own.
function(topology_test name runtime)
  set(target test_topology_${name})
  add_executable(${target} test_${name}.c support.c)
  target_link_libraries(${target} PRIVATE umnest_objects ${runtime} PkgConfig::CUNIT)
  target_compile_definitions(${target} PRIVATE
    MACHINES="${machines}/" RECORDED="${UMNEST_SHARED_DIR}/topologies/")
  umnest_strict(${target})
  foreach(suite ${ARGN})
    add_test(NAME topology_${name}_${suite} COMMAND ${target} ${suite})
    set_tests_properties(topology_${name}_${suite} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()

set(cudart $<$<BOOL:${UMNEST_HAVE_CUDA}>:CUDA::cudart>)
topology_test(machines ${cudart}
  dgx2 power8 interleaved irregular one_node two_nodes odd_nodes no_memory bad_files)
topology_test(pages ${cudart} real foreign)
if(UMNEST_HAVE_CUDA)
  topology_test(driver CUDA::cudart gpu)
endif()

if(TARGET cuda_double)
  topology_test(choice cuda_double order nearness)
  topology_test(failures cuda_double sweep)
  target_link_options(test_topology_failures PRIVATE
    LINKER:--wrap=calloc,--wrap=hwloc_topology_init)
endif()
