# Writes a .pc file for each library, in flags that both cc and nvcc take.
set(pc_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_include ${pc_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

function(umnest_pkg_config name description requires libs)
  list(JOIN libs " " libs)
  # pkgconf drops an -Xlinker that follows a library if another comes later. This flag parts them.
  string(REGEX REPLACE "(^| )(-l[^ ]+) -Xlinker" "\\1\\2 -DUM_LINKING_ -Xlinker" libs "${libs}")
  configure_file(cmake/umnest.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(core_requires "")
set(core_libs -lumnest)
set(kernels_libs -lumnest_kernels)
if(library_type STREQUAL "SHARED_LIBRARY")
  list(APPEND core_libs -Xlinker "-rpath=\${libdir}")
else()
  # With only archives installed, every link needs these, whether or not it asks for --static.
  set(core_requires "hwloc libxxhash")
  list(APPEND core_libs -lpthread -ldl)
  if(UMNEST_HAVE_CUDA)
    list(APPEND core_libs
      -L${CUDAToolkit_LIBRARY_DIR} -lcudart -Xlinker -rpath=${CUDAToolkit_LIBRARY_DIR})
    list(APPEND kernels_libs -lcublas -lstdc++)
  endif()
endif()

umnest_pkg_config(umnest "${PROJECT_DESCRIPTION}" "${core_requires}" "${core_libs}")
if(UMNEST_KERNELS)
  umnest_pkg_config(umnest-kernels "Kernels for nested data, callable from C"
    "umnest = ${PROJECT_VERSION}" "${kernels_libs}")
endif()

get_target_property(malloc_libs umnest_malloc UMNEST_LINKER_FLAGS)
list(TRANSFORM malloc_libs PREPEND "-Xlinker ")
umnest_pkg_config(umnest-malloc "Sends the malloc of unchanged code to an arena"
  "umnest = ${PROJECT_VERSION}" "-lumnest_malloc;${malloc_libs}")
