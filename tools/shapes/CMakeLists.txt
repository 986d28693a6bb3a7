# umnest-shapes is optional, and the only part that needs libclang.
file(GLOB llvm_folders /usr/lib/llvm-* /usr/lib64/llvm*)
list(SORT llvm_folders COMPARE NATURAL ORDER DESCENDING)
find_path(UMNEST_LIBCLANG_INCLUDE_DIR clang-c/Index.h PATHS ${llvm_folders} PATH_SUFFIXES include)
find_library(UMNEST_LIBCLANG_LIBRARY clang
  HINTS ${UMNEST_LIBCLANG_INCLUDE_DIR}/.. PATH_SUFFIXES lib64 lib)
if(NOT UMNEST_LIBCLANG_INCLUDE_DIR OR NOT UMNEST_LIBCLANG_LIBRARY)
  message(STATUS "umnest: no libclang (libclang-dev in Debian), so umnest-shapes is left out")
  return()
endif()

add_executable(umnest-shapes
  draft.c files.c guards.c guess.c header.c main.c names.c output.c plan.c rules.c select.c
  support.c tokens.c types.c)
add_executable(umnest::shapes ALIAS umnest-shapes)
target_include_directories(umnest-shapes SYSTEM PRIVATE ${UMNEST_LIBCLANG_INCLUDE_DIR})
target_compile_definitions(umnest-shapes PRIVATE UMNEST_VERSION="${PROJECT_VERSION}")
target_link_libraries(umnest-shapes PRIVATE ${UMNEST_LIBCLANG_LIBRARY})
set_target_properties(umnest-shapes PROPERTIES EXPORT_NAME shapes)
umnest_strict(umnest-shapes)

# A parent project builds it only if it calls umnest_add_shapes.
if(NOT PROJECT_IS_TOP_LEVEL AND NOT UMNEST_INSTALL)
  set_target_properties(umnest-shapes PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
