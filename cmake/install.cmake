# Installs the libraries with their CMake and pkg-config files. All of it can be moved afterwards.
include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/umnest)

install(TARGETS umnest umnest_malloc EXPORT umnest-targets)
if(UMNEST_KERNELS)
  install(TARGETS umnest_kernels EXPORT umnest-targets)
endif()
install(EXPORT umnest-targets NAMESPACE umnest:: DESTINATION ${config_dir})
# The generator is a component of its own, so that the libraries' package does not need libclang.
install(FILES cmake/umnest-shapes.cmake DESTINATION ${config_dir})
if(TARGET umnest-shapes)
  install(TARGETS umnest-shapes EXPORT umnest-shapes-targets COMPONENT shapes)
  install(EXPORT umnest-shapes-targets NAMESPACE umnest:: DESTINATION ${config_dir} COMPONENT shapes)
endif()
install(DIRECTORY include/umnest TYPE INCLUDE)
install(FILES tools/gdb/umnest-gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/umnest)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY third_party TYPE DOC OPTIONAL FILES_MATCHING PATTERN LICENSE* PATTERN NOTICE*)

get_target_property(library_type umnest TYPE)
configure_file(cmake/umnest-config.cmake.in umnest-config.cmake @ONLY)
# A project that asks for an earlier release gets this one, with which its source still compiles.
write_basic_package_version_file(umnest-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/umnest-config.cmake
  ${PROJECT_BINARY_DIR}/umnest-config-version.cmake DESTINATION ${config_dir})

include(cmake/pkg-config.cmake)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The umnest authors")
  set(CPACK_PACKAGE_DESCRIPTION "A C library that gives nested arrays and linked structures pointers
that work on both the host and the GPU, with its kernels and programs.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME umnest)
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_RECOMMENDS "python3, python3-matplotlib") # umnest-profile
  set(CPACK_DEBIAN_SHAPES_DESCRIPTION "Generates umnest's shapes from C headers.")
  # Headers include clang's own, such as <stddef.h>, which the library's package does not hold.
  set(CPACK_DEBIAN_SHAPES_PACKAGE_DEPENDS "umnest (= ${PROJECT_VERSION}), libclang-dev")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "^${PROJECT_SOURCE_DIR}/build[^/]*/")
  include(CPack)
endif()
