include_directories(SYSTEM ${UMNEST_XXHASH_INCLUDE_DIRS})
add_compile_definitions(VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/version-1/"
  VERSION_2="${CMAKE_CURRENT_SOURCE_DIR}/version-2/")
add_library(image_support OBJECT atlas.c elements.c format.c)
target_link_libraries(image_support PRIVATE test_harness)
umnest_strict(image_support)
set(support $<TARGET_OBJECTS:image_support> support.c ../support/arenas.c)

foreach(name round_trips refusals fingerprint)
  umnest_test(image_${name} SOURCES test_${name}.c ${support})
  umnest_double_test(image_${name} SOURCES test_${name}.c ${support}
    MACHINES discrete no-concurrent)
endforeach()
umnest_test(image_files SOURCES test_files.c ${support} KINDS host
  MAY_SKIP the_acl_and_the_attributes_are_kept a_file_does_not_change_hands)
umnest_test(image_large SOURCES test_large.c ${support} KINDS host)

foreach(compiler gcc g++ clang clang++)
  find_program(UMNEST_COMPILER_${compiler} ${compiler})
  if(UMNEST_COMPILER_${compiler}) # those for C++ take a .c file as C++
    add_test(NAME image_elements.${compiler} COMMAND ${UMNEST_COMPILER_${compiler}} -fsyntax-only
      -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/elements.c)
  endif()
endforeach()
