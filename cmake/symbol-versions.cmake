# Ties the shared libraries to each other, so that a mismatched pair refuses to load.
get_target_property(library_type umnest TYPE)
if(NOT library_type STREQUAL "SHARED_LIBRARY")
  return()
endif()

set(script ${PROJECT_BINARY_DIR}/private-version.map)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS include/*.h src/*.h)
add_custom_command(OUTPUT ${script} DEPENDS ${headers} cmake/private-version.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${script}
    -DRELEASE=${PROJECT_VERSION}-${UMNEST_HAVE_CUDA}-${UMNEST_MANAGED}
    -P ${PROJECT_SOURCE_DIR}/cmake/private-version.cmake)
add_custom_target(umnest_private_version DEPENDS ${script})
add_dependencies(umnest umnest_private_version)
set_property(TARGET umnest APPEND PROPERTY LINK_DEPENDS ${script})
target_link_options(umnest PRIVATE "LINKER:--version-script=${script}")

# The loader only warns of a core that has no versions at all. Binding every symbol at once makes
# it miss the names that such a core lacks.
target_link_options(umnest_kernels PRIVATE LINKER:-z,now)
