if(NOT TARGET umnest_malloc)
  return()
endif()

umnest_test(malloc SOURCES test_malloc.c fortified.c ../support/arenas.c
  LIBRARIES umnest::malloc Threads::Threads)
# Without this the compiler removes or folds the very calls that are tested.
target_compile_options(test_malloc PRIVATE -fno-builtin)
umnest_test(malloc_lifetimes SOURCES test_lifetimes.c ../support/arenas.c
  LIBRARIES umnest::malloc Threads::Threads)
target_compile_options(test_malloc_lifetimes PRIVATE -fno-builtin)
target_include_directories(test_malloc_lifetimes SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party)
set_source_files_properties(fortified.c PROPERTIES
  COMPILE_OPTIONS "-O2;-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2;-D_FILE_OFFSET_BITS=64")

get_target_property(core_type umnest TYPE)
if(core_type STREQUAL "STATIC_LIBRARY")
  add_test(NAME malloc.own_calls COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/own_calls.sh ${CMAKE_NM}
    $<TARGET_FILE:umnest_malloc> $<TARGET_FILE:umnest> $<TARGET_FILE:umnest_kernels>)
endif()
